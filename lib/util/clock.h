/* util/clock.h: monotonic time, for deadlines. */
#pragma once
#include <stdint.h>

#define CLOCK_NEVER INT64_MAX

int64_t clock_us(void);
int64_t clock_ms(void);

/* The timeout for poll() that ends at `deadline`, a time of clock_ms() or CLOCK_NEVER. */
int clock_timeout(int64_t deadline);

void clock_sleep(int milliseconds);
