/* Crowds of nodes that learn without a pause, in simulated time. */
#include "agent/pace.h"
#include "support/storekit.h"

enum {
	SECONDS = 7200,
	WINDOW_SECONDS = 10,
	CHECKPOINT_MS = 300000,
	VISIT_MS = 10
};

struct load {
	uint64_t operations[SECONDS / WINDOW_SECONDS];
	int64_t longest_wait, longest_blindness;
};

static void count(struct load *load, const struct store_visit *visit)
{
	load->operations[visit->began / 1000 / WINDOW_SECONDS] += pace_operations(&visit->traffic);
}

static void keep_longest(int64_t *longest, int64_t time)
{
	*longest = time > *longest ? time : *longest;
}

static void simulate_publishes(struct pace pace, int64_t learning_ms, struct load *load)
{
	for (int64_t since = 0, at; (at = pace_next_publish(&pace, since)) < SECONDS * 1000;) {
		const struct store_visit visit = { at, at + VISIT_MS, { .listings = 2, .added = 2 }, 0, false };

		count(load, &visit);
		keep_longest(&load->longest_wait, at - since);
		pace = pace_after_publish(pace, &visit);
		since = (visit.ended / learning_ms + 1) * learning_ms;
	}
}

/* Each look finds what the others have published since the last, on two shelves that compaction keeps short. */
static void simulate_looks(struct pace pace, int64_t learning_ms, struct load *load)
{
	const int64_t round = (int64_t)pace.crowd * 90 * 1000 / PACE_PUBLISH_RATE;
	const int64_t period = round > learning_ms ? round : learning_ms;

	for (int64_t at; (at = pace_next_look(&pace, 0)) < SECONDS * 1000;) {
		const int64_t others = (int64_t)pace.crowd - 1;
		const int64_t added = at * others / period - pace.last_look * others / period;
		const struct store_visit visit = { at,
						   at + VISIT_MS,
						   { .listings = 3, .opened = 2 * (unsigned)(added < 8 ? added : 8) },
						   added > 0,
						   false };

		count(load, &visit);
		keep_longest(&load->longest_blindness, at - pace.last_look);
		pace = pace_after_look(pace_after_news(pace, at), &visit);
	}
}

/* Returns the operations a second in the busiest window. */
static uint64_t simulate(uint64_t crowd, int64_t checkpoint, int64_t learning_ms, struct load *load)
{
	uint64_t most = 0;

	*load = (struct load){ 0 };
	for (uint64_t position = 0; position < crowd; position++) {
		const struct pace pace = { .crowd = crowd, .position = position, .checkpoint = checkpoint };

		simulate_publishes(pace, learning_ms, load);
		simulate_looks(pace, learning_ms, load);
	}
	for (size_t i = 0; i < COUNT_OF(load->operations); i++)
		most = load->operations[i] > most ? load->operations[i] : most;
	return most / WINDOW_SECONDS;
}

static void a_crowd_of_any_size_stays_under_500_operations_a_second(void **state)
{
	const uint64_t crowds[] = { 1, 2, 3, 6, 7, 9, 12, 30, 100, 500, 1000, 9000 };
	struct load load;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(crowds); i++) {
		const struct pace usual = { .crowd = crowds[i], .checkpoint = CHECKPOINT_MS };
		const int64_t checkpoint = pace_with_bearable_checkpoint(usual, true).checkpoint;
		const uint64_t rate = simulate(crowds[i], checkpoint, 100, &load);

		print_message("a crowd of %u: at most %u a second\n", (unsigned)crowds[i], (unsigned)rate);
		assert_between(rate, 1, 499);
		assert_between(simulate(crowds[i], checkpoint, 30000, &load), 1, 499);
	}
}

static void a_small_job_shares_within_seconds(void **state)
{
	struct load load;

	(void)state;
	simulate(2, CHECKPOINT_MS, 100, &load);
	assert_between(load.longest_wait + load.longest_blindness, 1, 1500);
	simulate(6, CHECKPOINT_MS, 100, &load);
	assert_between(load.longest_wait + load.longest_blindness, 1, 5000);
}

static void no_entry_waits_longer_than_the_checkpoint_and_0_means_the_end(void **state)
{
	struct load load;

	(void)state;
	for (uint64_t crowd = 1; crowd <= 1000; crowd *= 10) {
		simulate(crowd, 20000, 700, &load);
		assert_between(load.longest_wait, 0, 20000);
		assert_true(pace_next_publish(&(struct pace){ .crowd = crowd }, 5) == CLOCK_NEVER);
		assert_true(pace_next_checkpoint(&(struct pace){ .crowd = crowd }, 5) == CLOCK_NEVER);
	}
}

static int64_t pause_after(struct pace *pace, const struct store_visit *visit)
{
	*pace = pace_after_look(*pace, visit);
	return pace_next_look(pace, visit->ended) - visit->began;
}

static void looks_grow_rare_without_news_and_quick_again_with_it(void **state)
{
	struct pace pace = { .crowd = 2 };
	unsigned looks = 0;
	int64_t at = 0;

	(void)state;
	for (; at < 24 * 3600 * 1000; looks++)
		at += pause_after(&pace, &(struct store_visit){ at, at + 1, { .listings = 3 }, 0, false });
	assert_between(looks, 100, 500);
	pace = pace_after_news(pace, pace.last_look + 5);
	assert_between(pace_next_look(&pace, 0) - pace.last_look, 1, 500);
}

static void a_busy_or_slow_store_is_asked_less_often(void **state)
{
	struct pace pace = { .crowd = 1 };

	(void)state;
	assert_between(pause_after(&pace, &(struct store_visit){ 0, 4000, { .listings = 3 }, 1, false }), 8000, 9000);
	/* Jobs that know nothing of each other. */
	assert_between(pause_after(&pace, &(struct store_visit){ 9000, 9001, { .opened = 16 }, 500, false }),
		       500 * 112 * 1000 / 500, INT32_MAX);
	assert_between(pause_after(&pace, &(struct store_visit){ 900000, 900001, { .opened = 1 }, 1, false }), 1, 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_crowd_of_any_size_stays_under_500_operations_a_second),
		cmocka_unit_test(a_small_job_shares_within_seconds),
		cmocka_unit_test(no_entry_waits_longer_than_the_checkpoint_and_0_means_the_end),
		cmocka_unit_test(looks_grow_rare_without_news_and_quick_again_with_it),
		cmocka_unit_test(a_busy_or_slow_store_is_asked_less_often),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
