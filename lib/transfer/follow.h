/* transfer/follow.h: brings what other nodes and jobs add to the store into the node's inbox. */
#pragma once
#include "node/rundir.h"
#include "store/follow.h"
#include "store/spool.h"

/* A build, in one context of its kernels, whose fetch is over. */
struct interest {
	struct build library, kernels;
	bool names_gpu; /* as in a profile */
};

struct subscription {
	struct shelf shelf;
	struct spool *news; /* not in the inbox yet */
	uint64_t news_bytes;
};

/* Starts as all zeroes but for the first four. */
struct follower {
	const struct step *step;
	const struct rundir *run;
	struct store *store;
	struct follows *follows;

	struct names files; /* that the store has, of any build */
	int64_t search_at;  /* when to look again for shelves that did not exist */
	size_t interests;   /* how many there were at the last search */
	ARRAY(struct subscription) subscriptions;
};

/* For the end of a fetch: keeps what it has met, so that following goes on from there. */
int follower_hand_over(const struct rundir *run, const struct follow *follow, struct error *err);

/* Looks once at the shelves of those builds. `*writers` gets the number of jobs that there was news from. */
int follower_look(struct follower *follower, const struct interest *const *interests, size_t count,
		  struct traffic *traffic, uint64_t *writers, struct error *err);

struct catch_up_request {
	const struct step *step;
	const struct rundir *run;
	struct interest interest;
};

/* A child's work, with no result: one look, from where the fetch or the last such look ended. */
int follower_catch_up(const void *request, void *result, struct error *err);

void follower_free(struct follower *follower);
