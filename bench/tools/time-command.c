/* time-command COMMAND...: prints when it began and ended, which leaves out the cost of whoever started this. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "now.h"

int main(int argc, char **argv)
{
	const double start = now_ms();
	pid_t child;
	int status;

	if (argc < 2)
		errx(2, "usage: time-command COMMAND...");
	errno = posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ);
	if (errno || waitpid(child, &status, 0) < 0)
		err(2, "%s", argv[1]);
	printf("start=%.3f end=%.3f\n", start, now_ms());
	return status != 0;
}
