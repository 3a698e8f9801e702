#include "speak.h"

#include <fcntl.h>
#include <poll.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/process.h"

enum {
	PATIENCE_SECONDS = 2
};

void speak_briefly(void (*say)(void))
{
	const int64_t deadline = clock_ms() + PATIENCE_SECONDS * 1000L;
	int done[2];

	if (pipe2(done, O_CLOEXEC) < 0)
		return;
	if (process_detach() == DETACH_GRANDCHILD) {
		process_close_others(&done[1], 1);
		process_reset_signals();
		alarm(PATIENCE_SECONDS);
		say();
		_exit(0);
	}
	close_fd(&done[1]);
	while (poll(&(struct pollfd){ .fd = done[0] }, 1, clock_timeout(deadline)) < 0 && errno == EINTR)
		;
	close_fd(&done[0]);
}
