#include "util/watchdog.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
	PATIENCE_NS = 900 * 1000 * 1000
};

struct watchdog watchdog_arm(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0 ||
	    timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = PATIENCE_NS }, NULL) < 0)
		_exit(1);
	return (struct watchdog){ timer, true };
}

void watchdog_disarm(struct watchdog *watchdog)
{
	if (watchdog->is_armed)
		timer_delete(watchdog->timer);
	watchdog->is_armed = false;
}
