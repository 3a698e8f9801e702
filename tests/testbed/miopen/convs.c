/*
 * convs FIRST COUNT: finds and runs a forward convolution for COUNT distinct shapes, and prints
 *
 *     shapes=10 failed=0 compiled=10 cached=0 seconds=4.12
 *
 * compiled: kernels that went through the compiler. cached: kernels loaded without it. seconds: time in MIOpen.
 */
#define _GNU_SOURCE
#include <getopt.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <time.h>

#include "../../tools/gate.h"
#include "../../tools/number.h"
#include "convs.h"

static const char usage[] = "usage: convs [--fork] [--tunable] [--wait-before GATE] [--wait-after GATE] FIRST COUNT";

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Returns in a child. The parent only passes its status on. */
static void continue_in_child(void)
{
	const pid_t child = fork();
	int status;

	if (child == 0)
		return;
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(2, "cannot run a child");
	exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "fork", no_argument, NULL, 'f' },
		{ "tunable", no_argument, NULL, 't' },
		{ "wait-before", required_argument, NULL, 'b' },
		{ "wait-after", required_argument, NULL, 'a' },
		{ 0 },
	};
	const char *before = NULL, *after = NULL;
	bool in_child = false;
	int filter = 3;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'f')
			in_child = true;
		else if (option == 't')
			filter = 1; /* its solver has the fewest candidates to compile */
		else if (option == 'b')
			before = optarg;
		else if (option == 'a')
			after = optarg;
		else
			errx(2, usage);
	}
	if (argc - optind != 2)
		errx(2, usage);
	const int first = number(argv[optind]), count = number(argv[optind + 1]);

	if (in_child)
		continue_in_child();
	gate_wait(before);
	const double start = now();
	const int failed = convolve_shapes(first, count, filter);

	printf("shapes=%d failed=%d compiled=%d cached=%d seconds=%.4f\n", count, failed, compiled,
	       loaded > compiled ? loaded - compiled : 0, now() - start);
	gate_wait(after);
	return failed > 0;
}
