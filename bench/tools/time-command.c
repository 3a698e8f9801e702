/* time-command [-TIMES] COMMAND...: prints when it began and ended, without the cost of whoever started this. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../tests/tools/number.h"
#include "now.h"

int main(int argc, char **argv)
{
	int times = argc > 1 && argv[1][0] == '-' ? number(*++argv + 1) : 1, status = 0;
	const double start = now_ms();
	pid_t child;

	if (!*++argv)
		errx(2, "usage: time-command [-TIMES] COMMAND...");
	while (times-- && !status) {
		errno = posix_spawnp(&child, *argv, NULL, NULL, argv, environ);
		if (errno || waitpid(child, &status, 0) < 0)
			err(2, "%s", *argv);
	}
	printf("start=%.3f end=%.3f\n", start, now_ms());
	return status != 0;
}
