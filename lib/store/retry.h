/* store/retry.h: starting over when another process took a file or a directory away. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Whether to try again: a few times even after `deadline`, a time of clock_ms(), and never for more than some seconds
 * of pauses. If so, it first pauses. `*attempts` starts as 0. */
bool retry_again(unsigned *attempts, int64_t deadline);

/* Not at all after no attempts, and then longer after each. */
void retry_pause(unsigned attempts);
