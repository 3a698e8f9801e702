/* agent/courier.h: the process that shares with other nodes and jobs while a step runs. It lives on, so that it keeps
 * its directories open and remembers what it has met. Nothing waits for it, and nothing is lost without it. */
#pragma once
#include "agent/pace.h"
#include "transfer/follow.h"

enum {
	COURIER_MOST_BUILDS = 16
};

/* The memory that it shares with the agent, who rings after each change. */
struct courier_state {
	struct interest interests[COURIER_MOST_BUILDS]; /* each is written once, before it is first wanted */
	volatile bool is_wanted[COURIER_MOST_BUILDS];	/* a process of that build runs */
	volatile int64_t last_activity;			/* of the node's processes, as a time of clock_ms() */
	volatile bool must_stop;

	/* The courier's. It sets this before it looks at `must_stop`, and a kill could then leave a temporary. */
	volatile bool is_writing;
};

struct courier_request {
	const struct step *step;
	const struct rundir *run;
	struct pace pace;
	int64_t epoch; /* the clock_ms() from which the pace counts */
	int bell_fd;   /* an eventfd */
};

/* A child's work, with a `struct courier_state` for its result. It ends only when told to. */
int courier_run(const void *request, void *state, struct error *err);
