/* Processes that a test forks. A failed assertion ends such a process, and child_wait() then fails the test. */
#pragma once
#include <sys/types.h>

/* Call it first in a new process, which then also ends with its parent. */
void child_begin(void);

pid_t child_start(void (*body)(void *context, unsigned number), void *context, unsigned number);
void child_wait(pid_t pid);

/* Runs `body` in `count` processes that all start at the same moment, and waits for them. */
void child_run_together(void (*body)(void *context, unsigned number), void *context, unsigned count);

/* Zeroed memory that children share with their parent for good. */
void *child_share(size_t size);
