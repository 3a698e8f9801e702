/*
 * convs FIRST COUNT: finds and runs a forward convolution for COUNT distinct shapes, and prints
 *
 *     shapes=10 failed=0 compiled=10 cached=0 searched=10 best=0.94 seconds=4.12
 *
 * compiled: kernels that went through the compiler. cached: kernels loaded without it. searched: shapes whose solvers
 * were timed. best: the time of the last shape's solver. seconds: time in MIOpen.
 *
 * convs -: the same for each line "FIRST COUNT" of its standard input, in one process.
 */
#define _GNU_SOURCE
#include <getopt.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "../../tools/gate.h"
#include "../../tools/number.h"
#include "convs.h"

static const char usage[] = "usage: convs [--fork] [--tunable] [--wait-before GATE] [--wait-after GATE] FIRST COUNT|-";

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

/* Wipes the environment that /proc shows, as setting a process title does. getenv() goes on working. */
static void set_title(void)
{
	for (char **variable = environ; *variable; variable++) {
		char *original = *variable;

		/* The strings that the kernel placed lie on the stack, above all frames. */
		if (original < (char *)__builtin_frame_address(0))
			continue;
		*variable = strdup(original);
		memset(original, 0, strlen(original));
	}
}

/* Returns how many shapes failed. */
static int run(const struct shapes *shapes)
{
	const double start = now();

	compiled = loaded = 0;
	const struct result result = convolve_shapes(shapes);

	printf("shapes=%d failed=%d compiled=%d cached=%d searched=%d best=%g seconds=%.4f\n", shapes->count,
	       result.failed, compiled, loaded > compiled ? loaded - compiled : 0, result.searched, result.best,
	       now() - start);
	fflush(stdout);
	return result.failed;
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
	struct shapes shapes = {
		.filter = getenv("CONVS_FILTER") ? 1 : 3,
		.deterministic = getenv("CONVS_DETERMINISTIC") != NULL,
		.exhaustive = getenv("CONVS_EXHAUSTIVE") != NULL,
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'f')
			in_child = true;
		else if (option == 't')
			shapes.filter = 1; /* its solver has the fewest candidates to compile */
		else if (option == 'b')
			before = optarg;
		else if (option == 'a')
			after = optarg;
		else
			errx(2, usage);
	}
	const bool from_input = argc - optind == 1 && strcmp(argv[optind], "-") == 0;

	if (!from_input) {
		if (argc - optind != 2)
			errx(2, usage);
		shapes.first = number(argv[optind]);
		shapes.count = number(argv[optind + 1]);
	}
	if (getenv("CONVS_TITLE"))
		set_title();
	if (in_child)
		continue_in_child();
	gate_wait(before);
	int failed = from_input ? 0 : run(&shapes);

	while (from_input && read_shapes(&shapes.first, &shapes.count))
		failed += run(&shapes);
	gate_wait(after);
	return failed > 0;
}
