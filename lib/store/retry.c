#include "store/retry.h"

#include "util/clock.h"

enum {
	FEWEST_RETRIES = 8,
	MOST_RETRIES = 64,
	LONGEST_PAUSE_MS = 100
};

void retry_pause(unsigned attempts)
{
	if (attempts)
		clock_sleep(attempts < 8 ? 1 << (attempts - 1) : LONGEST_PAUSE_MS);
}

bool retry_again(unsigned *attempts, int64_t deadline)
{
	if (*attempts >= MOST_RETRIES || (*attempts >= FEWEST_RETRIES && clock_ms() >= deadline))
		return false;
	retry_pause((*attempts)++);
	return true;
}
