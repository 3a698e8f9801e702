/* util/watchdog.h: bounds the time for which a process can hold a lock that a user's program may be waiting for. */
#pragma once

#include "util/cleanup.h"

#include <stdbool.h>

/* Until it is disarmed, the kernel kills the process in under a second, even if that is stopped. */
struct watchdog {
	void *timer;
	bool is_armed;
};

/* Without a timer to be had, the process ends. */
struct watchdog watchdog_arm(void);
void watchdog_disarm(struct watchdog *watchdog);

#define WATCHDOG cleanup(watchdog_disarm) __attribute__((unused)) struct watchdog watchdog = watchdog_arm()
