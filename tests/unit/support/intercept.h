/* Runs a function in a child process, and decides the fate of each of its system calls, by seccomp. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>

struct call {
	unsigned index; /* from 0 */
	long number;
	uint64_t arguments[6];
	pid_t pid;
};

enum {
	CALL_PROCEED = 0,
	CALL_KILL = -1,
	INTERCEPT_KILLED = -1
};

/* `decide` runs in the caller while the child waits, and returns one of the above or an errno. It gets every call but
 * those for memory, time, identity and exit. Returns what `body` does, from 0 to 255, or INTERCEPT_KILLED. A failed
 * assertion in `body` fails the test. Skips the test where the kernel cannot do this. */
int intercept_run(int (*body)(void *context), int (*decide)(void *context, const struct call *call), void *context);

/* The path of the descriptor that is the call's first argument; "" if it is none. It lasts until the next call. */
const char *intercept_path(const struct call *call);
