/*
 * standin FIRST COUNT: as convs, but on the stand-in library, with one kernel and one find record a shape. It prints
 *
 *     shapes=10 failed=0 compiled=4 cached=6 found=6 foreign=0 tuned=0
 */
#define _GNU_SOURCE
#include <getopt.h>
#include <signal.h>
#include <string.h>

#include "../gate.h"
#include "../number.h"
#include "miopen.h"

static const char usage[] = "usage: standin [--bulk] [--compile-ms MS] [--tune SOLVER:PARAMS] [--show] [--keep-open]\n"
			    "       [--damage KIND] [--wait-before GATE] [--wait-after GATE] [--kill] FIRST COUNT";

static const struct option options[] = {
	{ "bulk", no_argument, NULL, 'B' },
	{ "compile-ms", required_argument, NULL, 'c' },
	{ "tune", required_argument, NULL, 't' },
	{ "show", no_argument, NULL, 's' },
	{ "keep-open", no_argument, NULL, 'o' },
	{ "damage", required_argument, NULL, 'd' },
	{ "wait-before", required_argument, NULL, 'b' },
	{ "wait-after", required_argument, NULL, 'a' },
	{ "kill", no_argument, NULL, 'k' },
	{ 0 },
};

struct plan {
	struct request request;
	const char *damage, *before, *after;
	bool kill;
};

static struct plan parse(int argc, char **argv)
{
	struct plan plan = { .request.compile_ms = 100 };

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'B')
			plan.request.bulk = true;
		else if (option == 'c')
			plan.request.compile_ms = number(optarg);
		else if (option == 't' && strchr(optarg, ':'))
			plan.request.tuning = optarg;
		else if (option == 's')
			plan.request.show = true;
		else if (option == 'o')
			plan.request.keep_open = true;
		else if (option == 'd')
			plan.damage = optarg;
		else if (option == 'b')
			plan.before = optarg;
		else if (option == 'a')
			plan.after = optarg;
		else if (option == 'k')
			plan.kill = true;
		else
			errx(2, usage);
	}
	if (argc - optind != 2)
		errx(2, usage);
	plan.request.first = number(argv[optind]);
	plan.request.count = number(argv[optind + 1]);
	return plan;
}

int main(int argc, char **argv)
{
	const struct plan plan = parse(argc, argv);

	gate_wait(plan.before);
	const struct counts counts = standin_convolve(&plan.request);

	printf("shapes=%d failed=%d compiled=%d cached=%d found=%d foreign=%d tuned=%d\n", plan.request.count,
	       counts.failed, counts.compiled, counts.cached, counts.found, counts.foreign, counts.tuned);
	fflush(stdout);
	if (plan.damage)
		standin_damage(plan.damage, plan.request.first + plan.request.count - 1);
	gate_wait(plan.after);
	if (plan.kill)
		raise(SIGKILL);
	return counts.failed > 0;
}
