/* test_store_crowd [DIRECTORY LAG_MS [PATTERN]]: many processes on one store at once. With arguments, the store is made
 * in a directory whose listings may be LAG_MS old. */
#include "store/layout.h"
#include "support/child.h"
#include "support/storekit.h"

enum {
	WRITERS = 64,
	COMPACTORS = 4,
	READERS = 8,
	ROUNDS = 8,
	BATCH = 3,
	BATCHES = WRITERS * ROUNDS
};

struct crowd {
	struct kit *kit;
	int source;
	int64_t saved_at[BATCHES]; /* of clock_us(); 0 until then */
	unsigned writers_done, readings, compactions, most_segments;
	uint64_t rewritten;
};

static const char *directory;
static int lag_ms;

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define ADD(variable, amount) __atomic_fetch_add(&(variable), amount, __ATOMIC_SEQ_CST)

static struct crowd *gather(struct kit *kit)
{
	struct crowd *crowd = child_share(sizeof *crowd);
	char path[PATH_MAX];

	if (directory) {
		text_format(path, sizeof path, "%s/%s", directory, fs_random_name().text);
		kit_use_store(kit, path);
	}
	crowd->kit = kit;
	return crowd;
}

static void look_again(struct kit *kit)
{
	struct error err;

	assert_works(store_reopen(&kit->store, &err), &err);
}

static void write_batches(struct crowd *crowd, unsigned writer)
{
	for (unsigned batch = writer; batch < BATCHES; batch += WRITERS) {
		kit_publish(crowd->kit, kit_range(crowd->kit, batch * BATCH, BATCH));
		ADD(crowd->saved_at[batch], clock_us());
		/* Spreads the work over several lifetimes of a listing. */
		clock_sleep(10 + lag_ms / 4);
	}
	ADD(crowd->writers_done, 1);
}

static void read_and_check(struct crowd *crowd)
{
	cleanup_reading struct reading reading = { 0 };
	const int64_t visible = clock_us() - lag_ms * 1000;

	look_again(crowd->kit);
	kit_read(crowd->kit, &reading);
	assert_string_equal(reading.damage, "");
	for (unsigned key = 0; key < BATCHES * BATCH; key++) {
		const int64_t saved_at = LOAD(crowd->saved_at[key / BATCH]);

		if (saved_at && saved_at < visible && !reading_get(&reading, key).milliseconds)
			fail_msg("key %u is missing", key);
	}
	ADD(crowd->readings, 1);
}

static void take_part(void *context, unsigned number)
{
	struct crowd *crowd = context;

	if (number < WRITERS)
		write_batches(crowd, number);
	while (number >= WRITERS && LOAD(crowd->writers_done) < WRITERS) {
		if (number < WRITERS + COMPACTORS) {
			look_again(crowd->kit);
			ADD(crowd->compactions, kit_compact(crowd->kit, number % 2).merged > 0);
		} else {
			read_and_check(crowd);
		}
		clock_sleep(1);
	}
}

static void writers_compactors_and_readers_lose_nothing(void **state)
{
	struct crowd *crowd = gather(*state);

	child_run_together(take_part, crowd, WRITERS + COMPACTORS + READERS);
	print_message("%u readings, %u compactions\n", crowd->readings, crowd->compactions);
	assert_true(crowd->readings && crowd->compactions);
	clock_sleep(lag_ms + 1);
	read_and_check(crowd);
	assert_int_equal(kit_verify(crowd->kit).faults, 0);
}

static void save_the_same(void *context, unsigned number)
{
	struct crowd *crowd = context;
	const struct publish_result result = kit_publish(crowd->kit, crowd->source);

	(void)number;
	assert_int_equal(result.written + result.present, 20);
}

static void a_thousand_writers_of_the_same_entries_leave_one_segment(void **state)
{
	struct crowd *crowd = gather(*state);

	crowd->source = kit_range(crowd->kit, 0, 20);
	/* A thousand processes at once would starve everything else on a small machine. */
	for (unsigned wave = 0; wave < 10; wave++)
		child_run_together(save_the_same, crowd, 100);
	close(crowd->source);
	clock_sleep(lag_ms);
	look_again(crowd->kit);
	assert_int_equal(kit_count_segments(crowd->kit), 1);
	assert_int_equal(kit_verify(crowd->kit).entries, 20);
}

static void run_jobs(void *context, unsigned lane)
{
	struct crowd *crowd = context;

	for (unsigned job = lane; job < 1000; job += 8) {
		const struct publish_result result = kit_publish(crowd->kit, kit_range(crowd->kit, job * BATCH, BATCH));

		if (result.crowded)
			kit_compact(crowd->kit, false);
		const unsigned segments = (unsigned)kit_count_segments(crowd->kit);
		assert_between(segments, 0, 64);
		if (segments > LOAD(crowd->most_segments))
			__atomic_store_n(&crowd->most_segments, segments, __ATOMIC_SEQ_CST);
	}
}

static void a_thousand_jobs_never_leave_over_64_segments(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	struct crowd *crowd = gather(*state);

	child_run_together(run_jobs, crowd, 8);
	look_again(crowd->kit);
	kit_read(crowd->kit, &reading);
	assert_int_equal(reading.count, 1000 * BATCH);
	print_message("at most %u segments\n", crowd->most_segments);
}

static void a_compaction_that_stalls_before_it_names_its_inputs_lets_no_shelf_grow(void **state)
{
	struct kit *kit = *state;
	cleanup_dir struct dir shelf = DIR_CLOSED;
	struct error err;

	kit_publish(kit, kit_range(kit, 0, 1));
	assert_works(layout_open_shelf(&kit->store, &kit->shelf, &shelf, &err), &err);
	assert_works(fs_replace(&shelf, ".miopen-cache-turn0.merge", "", 0, &err), &err);
	for (unsigned job = 1; job < 80; job++) {
		if (kit_publish(kit, kit_range(kit, job, 1)).crowded)
			kit_compact(kit, false);
		assert_between(kit_count_segments(kit), 1, 24);
	}
}

static void save_and_compact(void *context, unsigned number)
{
	struct crowd *crowd = context;

	if (kit_publish(crowd->kit, kit_range(crowd->kit, number * BATCH, BATCH)).crowded)
		ADD(crowd->rewritten, kit_compact(crowd->kit, false).written);
}

static void a_crowd_of_savers_compacts_as_one(void **state)
{
	struct crowd *crowd = gather(*state);

	kit_publish(crowd->kit, kit_range(crowd->kit, 0, 1));
	child_run_together(save_and_compact, crowd, WRITERS);
	clock_sleep(lag_ms);

	const struct verify_result verified = kit_verify(crowd->kit);
	assert_true(verified.entries >= WRITERS * BATCH);
	assert_between(crowd->rewritten, 0, 5 * verified.bytes);
	/* A cached listing may hide the crowd from all of its members. */
	if (!lag_ms)
		assert_between(kit_count_segments(crowd->kit), 1, 15);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(writers_compactors_and_readers_lose_nothing),
		test_with_kit(a_thousand_writers_of_the_same_entries_leave_one_segment),
		test_with_kit(a_thousand_jobs_never_leave_over_64_segments),
		test_with_kit(a_compaction_that_stalls_before_it_names_its_inputs_lets_no_shelf_grow),
		test_with_kit(a_crowd_of_savers_compacts_as_one),
	};

	if (count > 2) {
		directory = arguments[1];
		lag_ms = atoi(arguments[2]);
	}
	if (count > 3)
		cmocka_set_test_filter(arguments[3]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
