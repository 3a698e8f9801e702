/* agent/plan.h: what the agent decides, as functions of state and event. They touch nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The life of a process, as the agent sees it. */
enum stage {
	STAGE_GREETING,
	STAGE_FETCHING, /* it waits for the store */
	STAGE_FILLING,	/* it waits for a round */
	STAGE_RUNNING,
	STAGE_APART,	 /* it runs on the user's own directories, or has got no answer */
	STAGE_ENDED,	 /* it has more to be collected */
	STAGE_RETURNING, /* its results are being merged into the user's directory */
	STAGE_RESTING,	 /* its cache waits for the next process of its kind */
	STAGE_GONE,
};

enum event {
	EVENT_GREETED,
	EVENT_DISMISSED, /* it gets no cache of ours */
	EVENT_STOCKED,	 /* the fetch has ended, or is not waited for any longer */
	EVENT_FILLED,
	EVENT_EXITED,
	EVENT_COLLECTED,
	EVENT_RETURNED,
};

struct traits {
	bool needs_store;
	bool owes_results; /* it has tuned, perhaps after the last goodbye */
	bool is_reused;	   /* processes share nothing, so the next takes its cache over */
};

/* An event that means nothing in that stage leaves it. */
enum stage plan_stage(enum stage stage, enum event event, struct traits traits);

struct workload {
	bool has_waiting; /* a process waits for its first entries */
	bool has_news;	  /* a file has changed, a process has ended, or the last round left something to do */
	bool last_failed;
	int64_t last_start, last_end; /* of the last round */
};

/* When the next round is due, as a time of clock_ms(), or CLOCK_NEVER. */
int64_t plan_round(const struct workload *workload);

/* The milliseconds until the next look at a disk that has so many bytes to spare. */
int64_t plan_space_pause(uint64_t headroom);

struct strict_facts {
	bool is_known, has_kernels;
	bool fetch_is_whole; /* it ended in time, and the store answered */
};

/* Whether `strict` lets the process go on. */
bool plan_strict_admits(const struct strict_facts *facts);
