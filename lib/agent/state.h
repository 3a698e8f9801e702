/* agent/state.h: all that an agent knows. Only the files of this folder see it. */
#pragma once

#include "agent/pace.h"
#include "agent/plan.h"
#include "node/child.h"
#include "transfer/follow.h"
#include "transfer/process.h"

#define list_for_each(item, first) for (__typeof__(*(first)) *(item) = (first); (item); (item) = (item)->next)

/* The reading of the store for one build, in one context of its kernels. */
struct fetch {
	struct fetch *next;
	struct interest interest;
	struct child child; /* idle once it has ended */
	int64_t deadline;   /* processes wait for it until then */
	bool is_overdue, is_whole;
	uint64_t kernel_count;
	unsigned number; /* in the order of their starts */

	/* For trying again. */
	char process[REQUEST_NAME_SIZE];
	struct profile profile;
	unsigned failures;
	int64_t retry_at; /* CLOCK_NEVER unless it has failed */
	bool has_seeds;

	struct child catch_up;
	int64_t caught_up_at;
	struct names served_tasks; /* since the last look began */
};

/* A process that has said hello, or a task's cache that is warmed. */
struct client {
	struct client *next;
	char name[REQUEST_NAME_SIZE];
	enum stage stage;
	int fd; /* until it has its answer */
	int fds[HELLO_FDS];
	int64_t deadline;
	struct child child; /* greets it, or returns its results */
	struct profile profile;
	struct fetch *fetch;
	int round_index; /* of its item in the present round, or -1 */
	bool has_tuned;
	bool has_failed; /* to be collected, in the last round */
};

/* A connection whose request has not come yet, or a goodbye that is being answered. */
struct call {
	struct call *next;
	int fd;
	int64_t deadline;
	struct child child;
};

struct agent {
	const struct step *step;
	struct rundir run;
	int control_fd, signal_fd, socket_fd;
	int watch_fd; /* an inotify, from the first hello on. Its events only say that a round is due */
	enum {
		AGENT_SERVING,
		AGENT_FINISHING,
		AGENT_ABANDONED
	} phase;
	bool clean_asked;
	struct call *calls;
	struct client *clients;
	struct fetch *fetches;
	struct child recovery;

	/* rounds.c */
	struct child round;
	struct workload workload;
	bool is_unwatched;	/* inotify cannot tell of all changes, so rounds go on while a process runs */
	int64_t space_check_at; /* 0 while the node has no kernels that could be given back */
	bool needs_space;	/* collecting has stopped until the outbox is saved */

	/* sharing.c */
	struct pace pace;
	int64_t epoch; /* the clock_ms() from which it counts */
	struct child saver, courier;
	bool outbox_waits;
	int64_t save_at, courier_at;
	int bell_fd; /* the courier's */

	struct report report;
};
