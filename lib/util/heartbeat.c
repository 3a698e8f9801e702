#include "util/heartbeat.h"

#include <unistd.h>

#include "util/clock.h"

enum {
	REARM_MS = 250
};

static struct {
	unsigned seconds;
	volatile int64_t *last;
	int64_t armed;
} pulse;

void heartbeat_start(unsigned seconds, volatile int64_t *last)
{
	pulse.seconds = seconds;
	pulse.last = last;
	pulse.armed = clock_ms();
	alarm(seconds);
}

void heartbeat(void)
{
	if (!pulse.seconds)
		return;

	const int64_t now = clock_ms();
	if (pulse.last)
		*pulse.last = now;
	if (now - pulse.armed >= REARM_MS)
		heartbeat_start(pulse.seconds, pulse.last);
}
