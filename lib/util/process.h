/* util/process.h: setting up a forked child. All of it is async-signal-safe, as slurmstepd has threads. */
#pragma once
#include <stddef.h>

/* Unblocks all signals and restores their default actions. */
void process_reset_signals(void);

/* Points standard input, output and error at /dev/null. */
void process_silence(void);

/* Closes every descriptor above 2 but those in `keep`, where negative numbers are ignored. */
void process_close_others(const int *keep, size_t count);

enum detach_side {
	DETACH_FAILED = -1,
	DETACH_GRANDCHILD, /* which has its own session */
	DETACH_CALLER
};

/* Forks twice. */
enum detach_side process_detach(void);

/* Likewise, but the caller then waits so long for the grandchild to close `*done_fd`, or to end. */
enum detach_side process_detach_and_wait(int milliseconds, int *done_fd);
