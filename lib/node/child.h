/* node/child.h: work in a process of its own, which may crash, or hang with a file system, and be left behind. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "node/rundir.h"

struct child_work {
	/* `result` is `result_size` zeroed bytes that the parent sees too. */
	int (*run)(const void *argument, void *result, struct error *err);
	const void *argument;
	size_t result_size;
	/* It keeps the directories of `rundir`, which may be NULL, and these. All other descriptors are closed. */
	const struct rundir *rundir;
	const int *keep;
	size_t keep_count;
	int64_t deadline; /* of clock_ms(), or CLOCK_NEVER */
	/* NULL, or the shared storage that it touches. While a child that was left behind for the same storage lives,
	 * no other starts for that user on this node. */
	const char *storage;
	bool ends_with_parent;
};

/* Starts as all zeroes. */
struct child {
	struct child_memory *memory; /* NULL while idle */
	size_t memory_size;
	pid_t pid;
	int done_fd, hang_fd;
	int64_t started, deadline;
	char storage[256];
	uint64_t storage_hash;
};

/* A failure to start shows in child_check(), like any other. */
void child_start(struct child *child, const struct child_work *work);

enum child_state {
	CHILD_FAILED = -1,
	CHILD_SUCCEEDED,
	CHILD_RUNNING
};

/* Past the deadline it is left behind, with ETIMEDOUT. */
enum child_state child_check(struct child *child, struct error *err);

/* Checks until it no longer runs. */
int child_wait(struct child *child, struct error *err);

/* What the work has written so far; all zeroes if it never started. */
void *child_result(const struct child *child);

/* Kills it, and waits for its end until `deadline`, so that only one that hangs is left behind. */
void child_cancel(struct child *child, int64_t deadline);

/* Makes `child` idle, and leaves its process behind if that still runs. */
void child_release(struct child *child);

static inline bool child_is_busy(const struct child *child)
{
	return child->memory != NULL;
}

/* Gives a child that child_cancel() had to leave behind a few seconds more, as it keeps others from its store. */
void child_await_killed(int64_t deadline);
