#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

void process_reset_signals(void)
{
	const struct sigaction action = { .sa_handler = SIG_DFL };
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		sigaction(number, &action, NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

void process_silence(void)
{
	const int null = open("/dev/null", O_RDWR);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (null < 0 || dup2(null, fd) < 0)
			close(fd);
	if (null > STDERR_FILENO)
		close(null);
}

/* The lowest descriptor in `keep` that is `from` or above, or INT_MAX. */
static int next_kept(const int *keep, size_t count, int from)
{
	int next = INT_MAX;

	for (size_t i = 0; i < count; i++)
		if (keep[i] >= from && keep[i] < next)
			next = keep[i];
	return next;
}

static bool close_by_range(const int *keep, size_t count)
{
	for (int first = STDERR_FILENO + 1;;) {
		const int kept = next_kept(keep, count, first);

		if (kept > first && syscall(SYS_close_range, (unsigned)first, (unsigned)kept - 1, 0) < 0)
			return false;
		if (kept == INT_MAX)
			return true;
		first = kept + 1;
	}
}

/* For kernels before 5.9. opendir() would allocate, and the limit on descriptors may be a billion. */
static bool close_by_listing(const int *keep, size_t count)
{
	enum {
		LENGTH_AT = 16,
		NAME_AT = 19
	}; /* in struct linux_dirent64 */
	const int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char entries[2048];
	long size;

	if (listing < 0)
		return false;
	while ((size = syscall(SYS_getdents64, listing, entries, sizeof entries)) > 0) {
		uint16_t length;

		for (long at = 0; at < size; at += length) {
			int fd = 0;

			memcpy(&length, entries + at + LENGTH_AT, sizeof length);
			for (const char *digit = entries + at + NAME_AT; *digit >= '0' && *digit <= '9'; digit++)
				fd = fd * 10 + (*digit - '0');
			if (fd > STDERR_FILENO && fd != listing && next_kept(keep, count, fd) != fd)
				close(fd);
		}
	}
	close(listing);
	return true;
}

void process_close_others(const int *keep, size_t count)
{
	if (close_by_range(keep, count) || close_by_listing(keep, count))
		return;
	for (int fd = STDERR_FILENO + 1; fd < 65536; fd++)
		if (next_kept(keep, count, fd) != fd)
			close(fd);
}

enum detach_side process_detach(void)
{
	const pid_t child = fork();

	if (child < 0)
		return DETACH_FAILED;
	if (child) {
		while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
			;
		return DETACH_CALLER;
	}
	setsid();
	if (fork() != 0)
		_exit(0);
	return DETACH_GRANDCHILD;
}

enum detach_side process_detach_and_wait(int milliseconds, int *done_fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return DETACH_FAILED;

	const enum detach_side side = process_detach();

	*done_fd = ends[1];
	if (side != DETACH_GRANDCHILD) {
		close(ends[1]);
		poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, milliseconds);
	}
	close(ends[0]);
	return side;
}
