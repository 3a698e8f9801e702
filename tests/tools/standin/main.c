/*
 * standin FIRST COUNT: as convs, but on the stand-in library, with one kernel and one find record a shape. It prints
 *
 *     shapes=10 failed=0 compiled=4 cached=6 found=6 foreign=0 tuned=0 searched=4
 */
#define _GNU_SOURCE
#include <getopt.h>
#include <signal.h>
#include <string.h>

#include "../gate.h"
#include "../number.h"
#include "miopen.h"

static const char usage[] = "usage: standin [--bulk] [--tune SOLVER:PARAMS] [--show] [--keep-open]\n"
			    "       [--every-compile-ms MS] [--random SEED:RANGE] [--step-ms MS] [--damage KIND]\n"
			    "       [--wait-before GATE] [--wait-after GATE] [--kill] FIRST COUNT|-";

static const struct option options[] = {
	{ "bulk", no_argument, NULL, 'B' },
	{ "every-compile-ms", required_argument, NULL, 'e' },
	{ "random", required_argument, NULL, 'r' },
	{ "step-ms", required_argument, NULL, 'p' },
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
	int seed, range; /* with a range, shapes are drawn at random */
	int step_ms;
	bool kill, from_input;
};

static void parse_random(char *text, struct plan *plan)
{
	plan->seed = number(strsep(&text, ":"));
	plan->range = text ? number(text) : 0;
	if (plan->range == 0)
		errx(2, usage);
}

static struct plan parse(int argc, char **argv)
{
	struct plan plan = { 0 };

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'B')
			plan.request.bulk = true;
		else if (option == 'e')
			plan.request.every_compile_ms = number(optarg);
		else if (option == 'r')
			parse_random(optarg, &plan);
		else if (option == 'p')
			plan.step_ms = number(optarg);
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
	plan.from_input = argc - optind == 1 && strcmp(argv[optind], "-") == 0;
	if (plan.from_input)
		return plan;
	if (argc - optind != 2)
		errx(2, usage);
	plan.request.first = number(argv[optind]);
	plan.request.count = number(argv[optind + 1]);
	return plan;
}

/* One shape at a time, as the steps of a training meet them. */
static void run_steps(const struct plan *plan, struct counts *counts)
{
	struct request step = plan->request;

	step.count = 1;
	for (int i = 0; i < plan->request.count; i++) {
		step.first = plan->request.first + (plan->range ? (int)(random() % plan->range) : i);
		standin_convolve(&step, counts);
		usleep((useconds_t)plan->step_ms * 1000);
	}
}

/* Returns how many shapes failed. */
static int run(const struct plan *plan)
{
	struct counts counts = { 0 };

	if (plan->range || plan->step_ms)
		run_steps(plan, &counts);
	else
		standin_convolve(&plan->request, &counts);
	printf("shapes=%d failed=%d compiled=%d cached=%d found=%d foreign=%d tuned=%d searched=%d\n",
	       plan->request.count, counts.failed, counts.compiled, counts.cached, counts.found, counts.foreign,
	       counts.tuned, counts.searched);
	fflush(stdout);
	return counts.failed;
}

int main(int argc, char **argv)
{
	struct plan plan = parse(argc, argv);

	srandom((unsigned)plan.seed + 1); /* 0 would be taken for 1 */
	gate_wait(plan.before);
	int failed = plan.from_input ? 0 : run(&plan);

	while (plan.from_input && read_shapes(&plan.request.first, &plan.request.count))
		failed += run(&plan);
	if (plan.damage)
		standin_damage(plan.damage, plan.request.first + plan.request.count - 1);
	gate_wait(plan.after);
	if (plan.kill)
		raise(SIGKILL);
	return failed > 0;
}
