/* transfer/exchange.h: one round on the node: collects from the processes, takes the inbox into the stock, and gives
 * each process what it lacks. Rounds take turns under a lock, and one may be killed at any moment. */
#pragma once

#include "transfer/process.h"

enum exchange_role {
	ROLE_WAITING, /* for its first entries */
	ROLE_RUNNING,
	ROLE_ENDED
};

struct exchange_item {
	const char *process;
	enum exchange_role role;
	int64_t deadline; /* of one that waits */
};

struct exchange_request {
	const struct step *step;
	const struct rundir *run;
	const struct exchange_item *items;
	size_t count;
	struct names expected; /* the processes that still wait for the store */
	int watch_fd;	       /* -1, or an inotify that is to tell of changes to their caches */
	bool shares;	       /* what is collected goes into the stock too */
	bool delivers;	       /* to those that run */
	bool waits_for_space;  /* while the node is short of it, collect no more until the outbox has been saved */
};

struct exchange_outcome {
	bool is_done;	  /* one that waited has its entries; of one that has ended, all was collected */
	bool has_kernels; /* one that waited */
	bool has_tuned, has_failed;
	uint32_t answer;
};

struct exchange_result {
	bool has_more;	  /* another round should follow soon */
	bool needs_space; /* see `waits_for_space` */
	bool gave_back;	  /* the disk is low, and holds no more kernels of ours */
	bool unwatched;	  /* inotify cannot tell of some change */
	bool dropped;	  /* entries were lost or withheld, and a note says why */
	struct counts shared;
	struct notes notes;
	struct error fill_error;
	struct exchange_outcome outcomes[]; /* for each item */
};

/* A child's work: from a `struct exchange_request` to a `struct exchange_result` with its outcomes. */
int exchange_round(const void *request, void *result, struct error *err);
/* Likewise, with no items: collects all from every process's directory, as the step is over. */
int exchange_last(const void *request, void *result, struct error *err);
bool exchange_has_processes(const struct rundir *run);

void exchange_add_to_report(const struct exchange_result *result, struct report *report);
