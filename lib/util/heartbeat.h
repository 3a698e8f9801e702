/* util/heartbeat.h: tells a process that is slow from one that hangs with a file system. */
#pragma once
#include <stdint.h>

/* From now on the process is killed after so many seconds without a heartbeat(), which also sets `*last`, unless that
 * is NULL, to clock_ms(). */
void heartbeat_start(unsigned seconds, volatile int64_t *last);

/* For whenever the file system has answered. It is cheap, and does nothing before heartbeat_start(). */
void heartbeat(void);
