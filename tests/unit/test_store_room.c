/* A full store makes room: what goes, what stays, and what it costs a saver. */
#include <time.h>

#include "store/builder.h"
#include "store/meta.h"
#include "store/scan.h"
#include "store/usage.h"
#include "support/child.h"
#include "support/intercept.h"
#include "support/storekit.h"

#define PERF_FILE "gfx90a6e.HIP.3_4_0_.udb.txt"
#define OLD "aaaa456789abcdef0123456789abcdef01234567"
#define OLD_IN_A_CONTEXT OLD "00c0de000123456789abcdef"
#define OTHER "bbbb456789abcdef0123456789abcdef01234567"

enum {
	VALUE_SIZE = 872,
	KERNEL = 1008, /* what one takes in a segment */
	MOST_KEYS = 2048,
	PAST = 1000000,
};

static struct room_terms terms;

static struct room_terms room_for(unsigned kernels)
{
	return (struct room_terms){ .max_store = (uint64_t)kernels * KERNEL, .is_set = true };
}

static int setup(void **state)
{
	terms = room_for(100);
	if (kit_setup(state) < 0)
		return -1;
	strcpy(((struct kit *)*state)->shelf.file, KIT_KERNEL_FILE);
	return 0;
}

static struct kit *turn_to(struct kit *kit, const char *name, const char *build)
{
	text_copy(kit->shelf.name, sizeof kit->shelf.name, name);
	text_copy(kit->shelf.build, sizeof kit->shelf.build, build);
	text_copy(kit->build.id, sizeof kit->build.id, build);
	return kit;
}

/* A kernel with a higher key is newer. */
static int kernels(const struct kit *kit, unsigned first, unsigned count, uint64_t generation)
{
	static const uint8_t value[VALUE_SIZE];
	cleanup_builder struct builder builder = { 0 };
	struct error err;
	const int fd = fs_open_scratch(&kit->dir, &err);

	assert_works(builder_open(&builder, fd, "scratch", &kit->build, kit->shelf.file, &err), &err);
	for (unsigned key = first; key < first + count; key++) {
		char text[16];

		text_format(text, sizeof text, "%08u", key);
		const struct entry entry = { .record = { bytes_of(text), { value, sizeof value } },
					     .generation = generation,
					     .origin.time = PAST + (int64_t)generation * MOST_KEYS + key };
		assert_works(builder_add(&builder, &entry, &err), &err);
	}
	assert_works(builder_finish(&builder, NULL, &err), &err);
	return fd;
}

static int try_save(struct kit *kit, int source, struct error *err)
{
	cleanup_close int fd = source;
	struct publish_request request = kit_request(kit, &fd);
	struct publish_result result;

	request.room = terms;
	return publish(&request, &result, err);
}

static void save_as(struct kit *kit, unsigned first, unsigned count, uint64_t generation)
{
	struct error err;

	assert_works(try_save(kit, kernels(kit, first, count, generation), &err), &err);
}

static void save(struct kit *kit, unsigned first, unsigned count)
{
	save_as(kit, first, count, 1);
}

struct held {
	bool live[MOST_KEYS];
	uint64_t forgotten_at[MOST_KEYS];
	unsigned count;
};

static int note_entry(void *context, const struct entry *entry, struct error *err)
{
	struct held *held = context;
	char text[16];

	(void)err;
	text_format(text, sizeof text, "%.8s", entry->record.key.data);
	const unsigned long key = strtoul(text, NULL, 10);
	held->live[key] = !entry->tombstone;
	held->forgotten_at[key] = entry->tombstone ? entry->generation : 0;
	held->count += !entry->tombstone;
	return 0;
}

static const struct held *held(const struct kit *kit)
{
	static struct held found;
	struct scan_summary summary;
	struct error err;

	memset(&found, 0, sizeof found);
	assert_works(scan_shelf(&kit->store, &kit->shelf,
				&(struct scan_visitor){ .entry = note_entry, .context = &found },
				&(struct maintenance){ .scratch = &kit->dir }, &summary, &err),
		     &err);
	assert_int_equal(summary.faults, 0);
	return &found;
}

/* That the shelf has the `least` newest keys below `end`, and no gap among those that it has. */
static void assert_newest(const struct kit *kit, unsigned end, unsigned least)
{
	const struct held *now = held(kit);

	assert_between(now->count, least, end);
	for (unsigned key = end - now->count; key < end; key++)
		assert_true(now->live[key]);
}

static uint64_t size_of(const struct kit *kit)
{
	uint64_t bytes, segments;
	struct error err;

	assert_works(layout_measure(&kit->store, &bytes, &segments, &err), &err);
	return bytes;
}

static uint64_t evictions(const struct kit *kit)
{
	struct usage_rows rows = { 0 };
	struct usage_counts total = { 0 };
	struct error err;

	assert_works(usage_read(&kit->store, &rows, &(struct maintenance){ 0 }, &err), &err);
	array_for_each(row, &rows)
		usage_counts_add(&total, &row->counts);
	usage_rows_free(&rows);
	return total.evicted;
}

static void one_build_that_fills_the_store_loses_its_oldest(void **state)
{
	struct kit *kit = *state;

	for (unsigned end = 10; end <= 500; end += 10) {
		save(kit, end - 10, 10);
		assert_between(size_of(kit), 0, terms.max_store);
		assert_newest(kit, end, end < 85 ? end : 85);
	}
	assert_int_equal(evictions(kit), 500 - held(kit)->count);
}

static void a_kernel_that_was_compiled_again_counts_as_new(void **state)
{
	struct kit *kit = *state;

	save(kit, 0, 90);
	save_as(kit, 0, 5, 2);
	save(kit, 90, 40);
	for (unsigned key = 0; key < 10; key++)
		assert_int_equal(held(kit)->live[key], key < 5);
}

static void the_build_that_was_used_longest_ago_goes_first(void **state)
{
	struct kit *kit = *state;
	struct error err;

	save(turn_to(kit, "default", OLD), 0, 20);
	save(turn_to(kit, "default", OLD_IN_A_CONTEXT), 0, 10);
	save(turn_to(kit, "default", OTHER), 100, 30);
	assert_works(last_use_record(&kit->store, "default", OLD, &err), &err);
	save(turn_to(kit, "default", KIT_BUILD), 0, 45);
	assert_int_equal(held(kit)->count, 45);
	assert_int_equal(held(turn_to(kit, "default", OLD))->count, 20);
	assert_int_equal(held(turn_to(kit, "default", OLD_IN_A_CONTEXT))->count, 10);
	assert_newest(turn_to(kit, "default", OTHER), 130, 12);
	assert_int_equal(held(kit)->count, 12);

	save(turn_to(kit, "default", KIT_BUILD), 45, 50);
	assert_int_equal(held(turn_to(kit, "default", OTHER))->count, 0);
	assert_int_equal(held(turn_to(kit, "default", OLD))->count, 0);
	assert_newest(turn_to(kit, "default", KIT_BUILD), 95, 87);
}

static void assert_refused(struct kit *kit, unsigned count, const char *words)
{
	const uint64_t before = size_of(kit);
	struct error err;

	assert_int_equal(try_save(kit, kernels(kit, 1000, count, 1), &err), -1);
	assert_true(err.refusal);
	assert_contains(err.text, words);
	assert_int_equal(size_of(kit), before);
}

static void only_kernels_of_the_savers_name_and_of_default_go(void **state)
{
	struct kit *kit = *state;

	save(turn_to(kit, "kept", KIT_BUILD), 0, 40);
	save(turn_to(kit, "default", KIT_BUILD), 100, 30);
	strcpy(kit->shelf.file, PERF_FILE);
	save(kit, 0, 20);
	strcpy(kit->shelf.file, KIT_KERNEL_FILE);
	assert_refused(turn_to(kit, "mine", KIT_BUILD), 41, "other names and records take 5");
	assert_refused(kit, 101, "that alone would pass max_store");

	save(kit, 200, 38);
	assert_int_equal(held(kit)->count, 38);
	assert_int_equal(held(turn_to(kit, "default", KIT_BUILD))->count, 0);
	assert_int_equal(held(turn_to(kit, "kept", KIT_BUILD))->count, 40);
	strcpy(turn_to(kit, "default", KIT_BUILD)->shelf.file, PERF_FILE);
	assert_int_equal(held(kit)->count, 20);

	/* Nor is a tuning ever turned away. */
	save(kit, 20, 200);
	assert_int_equal(held(kit)->count, 220);
}

static void tombstones_keep_their_effect(void **state)
{
	struct kit *kit = *state;

	save(turn_to(kit, "default", OLD), 0, 10);
	assert_int_equal(kit_forget(kit, 0, 2), 2);
	save_as(kit, 1, 1, 3);
	kit_compact(kit, true);
	save(turn_to(kit, "default", KIT_BUILD), 0, 95);
	assert_int_equal(held(turn_to(kit, "default", OLD))->count, 0);
	assert_int_equal(held(kit)->forgotten_at[0], 2);
	assert_int_equal(held(kit)->forgotten_at[1], 2);

	save(kit, 0, 3);
	assert_int_equal(held(kit)->count, 1);
	save_as(kit, 1, 1, 3);
	assert_true(held(kit)->live[1]);
}

static void plant(struct kit *kit, unsigned segments, unsigned step, unsigned count)
{
	char name[32];

	for (unsigned number = 0; number < segments; number++) {
		text_format(name, sizeof name, "%u.seg", number);
		kit_plant(kit, kernels(kit, number * step, count, 1), name);
	}
}

static void duplicates_go_before_any_kernel(void **state)
{
	struct kit *kit = *state;

	plant(kit, 150, 0, 40);
	save(kit, 40, 1);
	assert_between(size_of(kit), 0, terms.max_store);
	assert_int_equal(held(kit)->count, 41);
	assert_int_equal(evictions(kit), 0);
}

static void a_damaged_segment_does_not_hold_its_room(void **state)
{
	struct kit *kit = *state;

	save(kit, 0, 90);
	assert_int_equal(truncate(kit_path(kit, NULL), 80L * KERNEL), 0);
	save(kit, 90, 40);
	assert_between(size_of(kit), 0, terms.max_store);
	assert_true(held(kit)->live[90]);
}

static void the_default_cap_cannot_gut_a_store(void **state)
{
	const struct room_terms by_default = { .max_store = room_for(20).max_store };
	struct kit *kit = *state;
	bool remembered;

	save(kit, 0, 80);
	terms = by_default;
	save(kit, 80, 10);
	assert_int_equal(held(kit)->count, 90);
	assert_int_equal(room_cap(&kit->store, terms, &remembered), room_for(100).max_store);
	assert_true(remembered);
	save(kit, 90, 20);
	assert_between(held(kit)->count, 85, 99);

	/* As a store that only an older release has used. */
	assert_int_equal(fs_remove_tree(kit->store.root.fd, "v1/" META_DIRECTORY), 0);
	const unsigned before = held(kit)->count;
	save(kit, 110, 5);
	assert_int_equal(held(kit)->count, before + 5);

	terms = room_for(30);
	assert_refused(kit, 31, "max_store");
	save(kit, 115, 1);
	assert_newest(kit, 116, 25);
	assert_int_equal(room_cap(&kit->store, by_default, NULL), terms.max_store);
	assert_between(size_of(kit), 0, terms.max_store);
}

enum {
	SAVERS = 16,
	SAVES = 12
};

static void save_and_compact(void *context, unsigned number)
{
	struct kit *kit = context;

	for (unsigned round = 0; round < SAVES; round++) {
		save(kit, 100 + (round * SAVERS + number) * 5, 5);
		if (number % 4 == 0)
			kit_compact(kit, false);
	}
}

static void a_crowd_of_savers_and_compactions_loses_only_the_oldest(void **state)
{
	const unsigned end = 100 + SAVERS * SAVES * 5;
	struct kit *kit = *state;

	terms = room_for(400);
	save(kit, 0, 100);
	kit_forget(kit, 0, 1);
	child_run_together(save_and_compact, kit, SAVERS);
	/* Any 340 newest were at all times among the newest that fitted. */
	for (unsigned key = end - 340; key < end; key++)
		assert_true(held(kit)->live[key]);
	assert_int_equal(held(kit)->forgotten_at[0], 2);
	kit_compact(kit, true);
	assert_between(held(kit)->count, 340, 400);
}

static void save_once(void *kit, unsigned number)
{
	save(kit, 100 + number * 20, 20);
}

static void a_crowd_leaves_the_store_within_its_cap(void **state)
{
	save(*state, 0, 90);
	child_run_together(save_once, *state, SAVERS);
	assert_between(size_of(*state), 0, terms.max_store);
	assert_newest(*state, 100 + SAVERS * 20, 85);
}

/* Hundreds of forks would each copy the page tables of AddressSanitizer's usual quarantine. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=4";
}

struct trial {
	struct kit *kit;
	int at, fault;
	void (*interfere)(struct kit *kit);
	unsigned calls;
};

static int decide(void *context, const struct call *call)
{
	struct trial *trial = context;

	if (!strstr(intercept_path(call), "/store") || (int)trial->calls++ != trial->at)
		return CALL_PROCEED;
	if (trial->interfere)
		trial->interfere(trial->kit);
	return trial->fault;
}

static int save_more(void *context)
{
	struct trial *trial = context;
	struct error err;

	return try_save(trial->kit, kernels(trial->kit, 90, 20, 1), &err) < 0;
}

static void let_leases_lapse(const struct kit *kit)
{
	utimensat(kit->store.root.fd, "v1/" META_DIRECTORY "/.miopen-cache-duty0.tmp",
		  (struct timespec[]){ { .tv_sec = PAST }, { .tv_sec = PAST } }, 0);
}

static void try_every_moment(struct trial trial)
{
	struct kit *kit = trial.kit;

	for (trial.at = 0; !trial.at || (int)trial.calls >= trial.at; trial.at++) {
		kit_remove_store(kit);
		save(kit, 0, 45);
		save(kit, 45, 45);
		kit_forget(kit, 0, 1);
		trial.calls = 0;

		const bool saved = intercept_run(save_more, decide, &trial) == 0;
		const struct held *now = held(kit);
		for (unsigned key = 30; key < (saved ? 110 : 90); key++)
			assert_true(now->live[key]);
		assert_int_equal(now->forgotten_at[0], 2);

		let_leases_lapse(kit);
		save(kit, 110, 1);
		assert_between(size_of(kit), 0, terms.max_store);
	}
	assert_between(trial.at, 100, 1000);
}

static void an_eviction_may_be_killed_anywhere(void **state)
{
	try_every_moment((struct trial){ .kit = *state, .fault = CALL_KILL });
}

static void compact_all(struct kit *kit)
{
	kit_compact(kit, true);
}

static void a_compaction_at_any_moment_costs_an_eviction_nothing(void **state)
{
	try_every_moment((struct trial){ .kit = *state, .fault = CALL_PROCEED, .interfere = compact_all });
}

static void save_yet_more(struct kit *kit)
{
	save(kit, 110, 30);
}

static void a_saver_at_any_moment_of_an_eviction_is_not_overlooked(void **state)
{
	struct trial trial = { .kit = *state, .fault = CALL_PROCEED, .interfere = save_yet_more };

	for (; !trial.at || (int)trial.calls > trial.at; trial.at++) {
		kit_remove_store(trial.kit);
		save(trial.kit, 0, 90);
		trial.calls = 0;
		assert_int_equal(intercept_run(save_more, decide, &trial), 0);
		assert_between(size_of(trial.kit), 0, terms.max_store);
		assert_newest(trial.kit, (int)trial.calls > trial.at ? 140 : 110, 85);
	}
	assert_between(trial.at, 100, 1000);
}

static int refuse_merges(void *context, const struct call *call)
{
	(void)context;
	return call->number == SYS_pwrite64 && text_ends_with(intercept_path(call), ".merge") ? EDQUOT : CALL_PROCEED;
}

static int save_in_vain(void *kit)
{
	struct error err;

	save(kit, 90, 20);
	assert_int_equal(try_save(kit, kernels(kit, 110, 20, 1), &err), -1);
	assert_contains(err.text, "is full, and room cannot be made");
	assert_false(err.refusal);
	return 0;
}

static void a_store_in_which_eviction_fails_stops_growing(void **state)
{
	save(*state, 0, 90);
	assert_int_equal(intercept_run(save_in_vain, refuse_merges, *state), 0);
	save(*state, 110, 20);
	assert_newest(*state, 130, 85);
	assert_between(size_of(*state), 0, terms.max_store);
}

static int count_looks(void *context, const struct call *call)
{
	((struct trial *)context)->calls += strstr(intercept_path(call), "/store") != NULL;
	return CALL_PROCEED;
}

static int save_elsewhere(void *context)
{
	save(turn_to(((struct trial *)context)->kit, "default", OTHER), 1, 1);
	return 0;
}

static unsigned calls_beside(struct kit *kit, unsigned segments, bool full_and_busy)
{
	struct trial trial = { .kit = kit };

	kit_remove_store(kit);
	plant(turn_to(kit, "default", KIT_BUILD), segments, 1, 1);
	terms = room_for(10000000);
	save(turn_to(kit, "default", OTHER), 0, 1);
	if (full_and_busy) {
		terms = room_for(5);
		unit_write_file(&kit->store.root, "v1/" META_DIRECTORY "/.miopen-cache-duty0.tmp", "");
	}
	assert_int_equal(intercept_run(save_elsewhere, count_looks, &trial), 0);
	return trial.calls;
}

static void a_savers_calls_do_not_grow_with_the_store(void **state)
{
	for (int full_and_busy = 0; full_and_busy < 2; full_and_busy++) {
		const unsigned few = calls_beside(*state, 10, full_and_busy);

		print_message("a save takes %u calls\n", few);
		assert_int_equal(calls_beside(*state, 1500, full_and_busy), few);
	}
}

#define test_with_kernels(test) cmocka_unit_test_setup_teardown(test, setup, kit_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kernels(one_build_that_fills_the_store_loses_its_oldest),
		test_with_kernels(a_kernel_that_was_compiled_again_counts_as_new),
		test_with_kernels(the_build_that_was_used_longest_ago_goes_first),
		test_with_kernels(only_kernels_of_the_savers_name_and_of_default_go),
		test_with_kernels(tombstones_keep_their_effect),
		test_with_kernels(duplicates_go_before_any_kernel),
		test_with_kernels(a_damaged_segment_does_not_hold_its_room),
		test_with_kernels(the_default_cap_cannot_gut_a_store),
		test_with_kernels(a_crowd_of_savers_and_compactions_loses_only_the_oldest),
		test_with_kernels(a_crowd_leaves_the_store_within_its_cap),
		test_with_kernels(an_eviction_may_be_killed_anywhere),
		test_with_kernels(a_compaction_at_any_moment_costs_an_eviction_nothing),
		test_with_kernels(a_saver_at_any_moment_of_an_eviction_is_not_overlooked),
		test_with_kernels(a_store_in_which_eviction_fails_stops_growing),
		test_with_kernels(a_savers_calls_do_not_grow_with_the_store),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
