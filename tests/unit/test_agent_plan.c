#include "agent/plan.h"
#include "support/unit.h"
#include "transfer/theirs.h"
#include "util/clock.h"

#define LIFE(traits, ...) \
	life(traits, (enum event[]){ __VA_ARGS__ }, sizeof((enum event[]){ __VA_ARGS__ }) / sizeof(enum event))
#define WHOLE_RUN EVENT_GREETED, EVENT_STOCKED, EVENT_FILLED, EVENT_EXITED, EVENT_COLLECTED

static enum stage life(struct traits traits, const enum event *events, size_t count)
{
	enum stage stage = STAGE_GREETING;

	for (size_t i = 0; i < count; i++)
		stage = plan_stage(stage, events[i], traits);
	return stage;
}

static void a_process_is_filled_only_after_the_store_has_had_its_time(void **state)
{
	const struct traits warm = { .needs_store = true }, isolated = { .needs_store = false };

	(void)state;
	assert_int_equal(LIFE(warm, EVENT_GREETED, EVENT_FILLED), STAGE_FETCHING);
	assert_int_equal(LIFE(warm, EVENT_GREETED, EVENT_STOCKED, EVENT_FILLED), STAGE_RUNNING);
	assert_int_equal(LIFE(isolated, EVENT_GREETED, EVENT_FILLED), STAGE_RUNNING);
}

static void results_are_returned_before_a_directory_goes_or_rests(void **state)
{
	const struct traits plain = { .needs_store = true }, tuner = { .owes_results = true, .is_reused = true };

	(void)state;
	assert_int_equal(LIFE(plain, WHOLE_RUN), STAGE_GONE);
	assert_int_equal(LIFE(tuner, WHOLE_RUN), STAGE_RETURNING);
	assert_int_equal(LIFE(tuner, WHOLE_RUN, EVENT_RETURNED), STAGE_RESTING);
}

/* Every order of events, up to a length that reaches each stage. */
static void explore(enum stage stage, struct traits traits, unsigned seen, unsigned depth)
{
	const bool has_run = seen & 1u << STAGE_RUNNING;

	if (stage >= STAGE_RESTING && has_run)
		assert_true(seen & 1u << STAGE_ENDED);
	for (enum event event = EVENT_GREETED; depth && event <= EVENT_RETURNED; event++) {
		const enum stage next = plan_stage(stage, event, traits);

		assert_true(next >= stage);
		if (stage <= STAGE_APART && next > STAGE_APART)
			assert_int_equal(event, EVENT_EXITED);
		if (stage == STAGE_ENDED && next != stage)
			assert_int_equal(event, EVENT_COLLECTED);
		if (next != stage)
			explore(next, traits, seen | 1u << next, depth - 1);
	}
}

static void no_order_of_events_frees_a_directory_that_is_in_use_or_uncollected(void **state)
{
	(void)state;
	for (unsigned bits = 0; bits < 8; bits++)
		explore(STAGE_GREETING,
			(struct traits){ .needs_store = bits & 1, .owes_results = bits & 2, .is_reused = bits & 4 }, 0,
			8);
}

static void rounds_serve_waiters_at_once_and_otherwise_leave_the_processor_free(void **state)
{
	struct workload workload = { .last_start = 1000, .last_end = 1001 };

	(void)state;
	assert_true(plan_round(&workload) == CLOCK_NEVER);
	workload.has_news = true;
	assert_in_range(plan_round(&workload), 1011, 1100);
	workload.last_start = 501;
	assert_in_range(plan_round(&workload), 2001, 3001);
	workload.has_waiting = true;
	assert_int_equal(plan_round(&workload), 1001);
	workload.last_failed = true;
	assert_in_range(plan_round(&workload), 1011, 1100);
}

static void strict_admits_only_a_process_that_is_surely_warm(void **state)
{
	(void)state;
	for (unsigned bits = 0; bits < 8; bits++)
		assert_int_equal(plan_strict_admits(&(struct strict_facts){
					 .is_known = bits & 1, .has_kernels = bits & 2, .fetch_is_whole = bits & 4 }),
				 bits == 7);
}

static void named_directories_stand_only_if_kept_and_only_under_the_default(void **state)
{
	static const struct {
		struct naming naming;
		enum ruling explicit, by_default;
	} table[] = {
		{ { .records = DIRECTORY_NONE }, RULING_OURS, RULING_OURS },
		{ { .records = DIRECTORY_THROW_AWAY, .kernels = DIRECTORY_THROW_AWAY }, RULING_OURS, RULING_OURS },
		{ { .records = DIRECTORY_KEPT, .kernels = DIRECTORY_THROW_AWAY }, RULING_OVERRIDDEN, RULING_THEIRS },
		{ { .kernels = DIRECTORY_KEPT }, RULING_OVERRIDDEN, RULING_THEIRS },
		{ { .disables_cache = true }, RULING_OVERRIDDEN, RULING_THEIRS },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(table); i++) {
		struct naming naming = table[i].naming;

		assert_int_equal(theirs_rule(&naming), table[i].explicit);
		naming.by_default = true;
		assert_int_equal(theirs_rule(&naming), table[i].by_default);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_is_filled_only_after_the_store_has_had_its_time),
		cmocka_unit_test(results_are_returned_before_a_directory_goes_or_rests),
		cmocka_unit_test(no_order_of_events_frees_a_directory_that_is_in_use_or_uncollected),
		cmocka_unit_test(rounds_serve_waiters_at_once_and_otherwise_leave_the_processor_free),
		cmocka_unit_test(strict_admits_only_a_process_that_is_surely_warm),
		cmocka_unit_test(named_directories_stand_only_if_kept_and_only_under_the_default),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
