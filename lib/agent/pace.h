/* agent/pace.h: when a node next publishes and next looks at the store, so that a small job shares within a second or
 * two and the largest stays within a fixed load. Pure functions; times are milliseconds since a start that the nodes
 * have roughly in common. */
#pragma once
#include "store/follow.h"

/* Operations a second by a whole crowd, counting every lookup as if nothing were cached. Looks get what is left. */
enum {
	PACE_RATE = 420,
	PACE_PUBLISH_RATE = 200
};

/* Starts as all zeroes but for the first three. */
struct pace {
	uint64_t crowd;	    /* the step's nodes, times the jobs of its array */
	uint64_t position;  /* of this node among them */
	int64_t checkpoint; /* the longest that an entry waits; 0 if until the end */

	uint64_t writers; /* other jobs that were seen to add to the store... */
	int64_t writers_seen;
	int64_t last_news;
	int64_t last_look;
	unsigned failures;		    /* in a row */
	int64_t publishes_paid, looks_paid; /* when the node's part of each rate has made up for what it has used */
};

/* One publish or look that is over. */
struct store_visit {
	int64_t began, ended;
	struct traffic traffic;
	uint64_t writers; /* the jobs that a look brought news from */
	bool failed;
};

/* For entries that have waited since then; CLOCK_NEVER if they wait for the end. `checkpoint` goes before the rate. */
int64_t pace_next_publish(const struct pace *pace, int64_t waiting_since);

/* The same for a node that shares nothing with others: it only keeps to `checkpoint`. */
int64_t pace_next_checkpoint(const struct pace *pace, int64_t waiting_since);

/* And when a node that does share also saves them, which is dearer and less urgent. */
int64_t pace_next_save(const struct pace *pace, int64_t waiting_since);

int64_t pace_next_look(const struct pace *pace, int64_t now);

/* The least time between two looks that a program's start asks for. */
int64_t pace_catch_up_pause(const struct pace *pace);

/* How long to wait after so many fetches in a row have failed. */
int64_t pace_retry_pause(const struct pace *pace, unsigned failures);

/* Lengthens `checkpoint` as far as the rate demands, for a step that did not choose it. */
struct pace pace_with_bearable_checkpoint(struct pace pace, bool shares);

struct pace pace_after_publish(struct pace pace, const struct store_visit *visit);
struct pace pace_after_look(struct pace pace, const struct store_visit *visit);

/* The node has learned something, or a program has started: others are likely to be learning too. */
struct pace pace_after_news(struct pace pace, int64_t now);

uint64_t pace_operations(const struct traffic *traffic);
