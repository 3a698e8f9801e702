#pragma once
#include <time.h>

/* One clock for all processes, so that the times of several tasks can be compared. */
static inline double now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}
