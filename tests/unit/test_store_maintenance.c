/* Compacting, scanning, verifying, repairing, forgetting and removing. */
#include <time.h>

#include "store/forget.h"
#include "store/listing.h"
#include "store/reservation.h"
#include "store/scan.h"
#include "store/sweep.h"
#include "support/storekit.h"

struct log {
	struct maintenance maintenance;
	char faults[2048];
	uint64_t progress;
};

static void log_fault(void *log, const char *text)
{
	text_append(((struct log *)log)->faults, sizeof((struct log *)log)->faults, "%s\n", text);
}

static void log_progress(void *log, uint64_t bytes)
{
	((struct log *)log)->progress += bytes;
}

static const struct maintenance *logging(const struct kit *kit, struct log *log, bool dry_run)
{
	*log = (struct log){ .maintenance = { &kit->dir, dry_run, log_fault, log_progress, log } };
	return &log->maintenance;
}

static void save_singly(struct kit *kit, unsigned first, unsigned count)
{
	for (unsigned key = first; key < first + count; key++)
		kit_publish(kit, kit_range(kit, key, 1));
}

static void set_age(const char *path, time_t seconds)
{
	const struct timespec then = { time(NULL) - seconds, 0 };

	assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){ then, then }, 0), 0);
}

static void plant_newer(struct kit *kit)
{
	const int fd = kit_range(kit, 900, 1);

	assert_int_equal(fs_write_at(fd, "\2", 1, 8), 0);
	kit_plant(kit, fd, "newer.seg");
}

static struct scan_summary scan(const struct kit *kit, struct log *log)
{
	struct scan_summary summary;
	struct error err;

	assert_works(scan_shelf(&kit->store, &kit->shelf, NULL, logging(kit, log, false), &summary, &err), &err);
	return summary;
}

static struct verify_result repair(struct kit *kit, struct log *log, bool dry_run)
{
	struct verify_result result = { 0 };
	struct error err;

	assert_works(verify_shelf(&kit->store, &kit->shelf, true, logging(kit, log, dry_run), &result, &err), &err);
	return result;
}

static void a_compaction_keeps_tombstones_switches_and_the_library(void **state)
{
	struct kit *kit = *state;
	struct log log;

	kit_save(kit, FACTS({ 0, 1, 5, "", 10 }, { 1, 1, 5, "", 10 }, { 1, 1, 5, "A=0", 10 }));
	kit->build = (struct build){ .id = KIT_BUILD, .path = "/elsewhere/libMIOpen.so" };
	kit_save(kit, FACTS({ 2, 1, 5, "", 20 }));
	kit_forget(kit, 0, 1);
	for (int compacted = 0; compacted < 2; compacted++) {
		const struct scan_summary summary = scan(kit, &log);

		assert_int_equal(summary.segments, compacted ? 1 : 3);
		assert_int_equal(summary.live, 3);
		assert_int_equal(summary.tombstones, 1);
		assert_int_equal(summary.newest.time, 20);
		assert_string_equal(summary.build.version, "3.4.0");
		assert_string_equal(summary.build.path, "/elsewhere/libMIOpen.so");
		assert_int_equal(log.progress, summary.bytes);
		kit_compact(kit, true);
	}
}

static void a_compaction_leaves_what_it_cannot_read_whole(void **state)
{
	struct kit *kit = *state;
	struct compact_result result;
	struct error err;
	struct log log;

	save_singly(kit, 0, 5);
	plant_newer(kit);
	kit_plant(kit, kit_range(kit, 10, 3), "damaged.seg");
	kit_flip(kit_path(kit, "damaged.seg"), 400);
	assert_works(compact_with(&kit->store, &kit->shelf, true, logging(kit, &log, false), &result, &err), &err);
	assert_int_equal(result.merged, 5);
	assert_contains(log.faults, "damaged.seg is damaged");
	assert_contains(log.faults, "newer.seg is of a newer format");
	assert_int_equal(kit_count_segments(kit), 3);
	assert_int_equal(kit_compact(kit, true).written, 0);
	assert_int_equal(scan(kit, &log).live, 7);
}

static void compactions_leave_each_other_their_segments_until_a_turn_lapses(void **state)
{
	cleanup_listing struct listing listing = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct kit *kit = *state;
	struct error err;
	struct lease other;

	save_singly(kit, 0, 19);
	assert_true(kit_publish(kit, kit_range(kit, 19, 1)).crowded);
	assert_works(layout_open_shelf(&kit->store, &kit->shelf, &dir, &err), &err);
	assert_works(listing_take(&dir, &listing, &err), &err);
	assert_true(reservation_find(&other, &dir, &listing.segments));
	assert_works(reservation_take(&other, &dir, &listing.segments, &err), &err);

	save_singly(kit, 20, 2);
	assert_false(kit_publish(kit, kit_range(kit, 22, 1)).crowded);
	assert_int_equal(kit_compact(kit, false).merged, 0);
	save_singly(kit, 23, 6);
	assert_true(kit_publish(kit, kit_range(kit, 29, 1)).crowded);
	assert_int_equal(kit_compact(kit, false).merged, 10);

	set_age(kit_path(kit, other.name.text), 100);
	kit_plant(kit, kit_range(kit, 0, 1), ".miopen-cache-0.merge");
	set_age(kit_path(kit, ".miopen-cache-0.merge"), 2 * SWEEP_STALE_SECONDS);
	assert_int_equal(kit_compact(kit, false).temporaries, 1);
	assert_int_equal(kit_count_segments(kit), 1);
}

/* As savers do that come while the compaction runs, and are killed before they can compact. */
static void arrive_once(void *context, uint64_t bytes)
{
	struct kit *kit = context;

	(void)bytes;
	if (kit_count_segments(kit) == 20)
		save_singly(kit, 20, 30);
}

static void a_compaction_also_merges_what_came_while_it_ran(void **state)
{
	struct kit *kit = *state;
	const struct maintenance maintenance = { .progress = arrive_once, .context = kit };
	struct compact_result result;
	struct error err;

	save_singly(kit, 0, 20);
	assert_works(compact_with(&kit->store, &kit->shelf, false, &maintenance, &result, &err), &err);
	assert_int_equal(kit_count_segments(kit), 1);
	assert_int_equal(kit_verify(kit).entries, 50);
}

static void overtake(void *kit, uint64_t bytes)
{
	(void)bytes;
	kit_compact(kit, true);
}

static void a_compaction_that_is_overtaken_leaves_no_duplicate(void **state)
{
	struct kit *kit = *state;
	const struct maintenance maintenance = { .progress = overtake, .context = kit };
	struct compact_result result;
	struct error err;

	save_singly(kit, 0, 20);
	assert_works(compact_with(&kit->store, &kit->shelf, false, &maintenance, &result, &err), &err);
	assert_int_equal(kit_count_segments(kit), 1);
	assert_int_equal(kit_verify(kit).entries, 20);
}

static void a_thousand_saves_rewrite_each_byte_a_few_times(void **state)
{
	struct kit *kit = *state;
	uint64_t written = 0;

	for (unsigned key = 0; key < 1000; key++)
		if (kit_publish(kit, kit_range(kit, 3 * key, 3)).crowded)
			written += kit_compact(kit, false).written;
	kit_compact(kit, true);
	/* Merging all at every compaction would make it 33. */
	assert_between(written / kit_verify(kit).bytes, 1, 8);
}

static void a_repair_drops_a_kernel_that_is_bad_under_right_checksums(void **state)
{
	cleanup_records struct record_list records = { 0 };
	struct kit *kit = *state;
	struct log log;

	text_copy(kit->shelf.file, sizeof kit->shelf.file, KIT_KERNEL_FILE);
	for (unsigned i = 0; i < 3; i++)
		record_list_add_kernel(&records, i, 20, 100);
	((uint8_t *)records.items[1].value.data)[50] ^= 1;
	const uint64_t size = kit_publish(kit, kit_segment_of_records(kit, &records)).bytes;

	const struct verify_result result = repair(kit, &log, false);
	assert_contains(log.faults, "holds a bad kernel, k00000001.cl.o");
	assert_int_equal(result.lost, 1);
	assert_int_equal(result.repaired, 1);
	assert_int_equal(log.progress, size);
	assert_int_equal(kit_verify(kit).faults, 0);
	assert_int_equal(scan(kit, &log).live, 2);
	assert_string_equal(scan(kit, &log).build.version, "3.4.0");
}

static void a_repair_takes_a_stray_segment_home_and_leaves_a_newer_one(void **state)
{
	struct kit *kit = *state, other = *kit;
	struct log log;

	other.build.id[0] = 'f';
	kit_plant(kit, kit_range(&other, 0, 3), "stray.seg");
	plant_newer(kit);
	const struct verify_result result = repair(kit, &log, false);
	assert_int_equal(result.faults, 2);
	assert_int_equal(result.repaired, 1);
	assert_contains(kit_path(kit, NULL), "newer.seg");
	kit->shelf.build[0] = 'f';
	assert_int_equal(scan(kit, &log).live, 3);
}

static bool matches_all(void *context, const struct entry *entry)
{
	(void)context, (void)entry;
	return true;
}

static void a_dry_run_tells_all_and_changes_nothing(void **state)
{
	struct kit *kit = *state;
	const struct forget_request request = { .store = &kit->store, .shelf = &kit->shelf, .matches = matches_all };
	struct compact_result compacted;
	struct sweep_result swept = { 0 };
	uint64_t forgotten;
	struct error err;
	struct log log;

	save_singly(kit, 0, 3);
	kit_plant(kit, kit_range(kit, 5, 1), "damaged.seg");
	kit_flip(kit_path(kit, "damaged.seg"), 0);
	kit_plant(kit, kit_range(kit, 0, 1), ".miopen-cache-0.tmp");
	set_age(kit_path(kit, ".miopen-cache-0.tmp"), 2 * SWEEP_STALE_SECONDS);
	const uint64_t before = kit_fingerprint(kit);

	assert_int_equal(repair(kit, &log, true).repaired, 1);
	assert_works(forget_entries(&request, logging(kit, &log, true), &forgotten, &err), &err);
	assert_int_equal(forgotten, 4);
	assert_works(compact_with(&kit->store, &kit->shelf, true, logging(kit, &log, true), &compacted, &err), &err);
	assert_int_equal(compacted.merged, 3);
	assert_works(sweep_store(&kit->store, NULL, logging(kit, &log, true), &swept, &err), &err);
	assert_int_equal(swept.temporaries, 1);
	assert_works(sweep_shelf(&kit->store, &kit->shelf, logging(kit, &log, true), &swept, &err), &err);
	assert_int_equal(swept.segments, 4);
	assert_int_equal(swept.temporaries, 2); /* the same one again */
	assert_int_equal(kit_fingerprint(kit), before);
}

static void only_stale_temporaries_of_ours_are_swept(void **state)
{
	const char *const names[] = { ".miopen-cache-0.tmp", "../.miopen-cache-1.tmp",
				      "../../../../.miopen-cache-2.tmp", "notes.tmp" };
	struct kit *kit = *state;
	struct sweep_result swept = { 0 };
	struct error err;

	kit_plant(kit, kit_range(kit, 0, 1), ".miopen-cache-fresh.tmp");
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		assert_int_equal(mkdir(kit_path(kit, names[i]), 0700), 0);
		set_age(kit_path(kit, names[i]), 2 * SWEEP_STALE_SECONDS);
	}
	assert_works(sweep_store(&kit->store, NULL, &(struct maintenance){ 0 }, &swept, &err), &err);
	assert_int_equal(swept.temporaries, 3);
	assert_int_equal(access(kit_path(kit, "notes.tmp"), F_OK), 0);
	assert_int_equal(access(kit_path(kit, ".miopen-cache-fresh.tmp"), F_OK), 0);
}

static void a_shelf_goes_with_its_empty_parents_unless_it_holds_something_newer(void **state)
{
	struct kit *kit = *state;
	struct sweep_result swept = { 0 };
	struct error err;
	struct log log;

	save_singly(kit, 0, 3);
	plant_newer(kit);
	assert_works(sweep_shelf(&kit->store, &kit->shelf, logging(kit, &log, false), &swept, &err), &err);
	assert_int_equal(swept.segments, 3);
	assert_contains(log.faults, "newer.seg");

	assert_int_equal(unlink(kit_path(kit, NULL)), 0);
	assert_works(sweep_shelf(&kit->store, &kit->shelf, logging(kit, &log, false), &swept, &err), &err);
	assert_int_equal(faccessat(kit->store.root.fd, "v1/default", F_OK, 0), -1);
	assert_int_equal(faccessat(kit->store.root.fd, "v1", F_OK, 0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(a_compaction_keeps_tombstones_switches_and_the_library),
		test_with_kit(a_compaction_leaves_what_it_cannot_read_whole),
		test_with_kit(compactions_leave_each_other_their_segments_until_a_turn_lapses),
		test_with_kit(a_compaction_also_merges_what_came_while_it_ran),
		test_with_kit(a_compaction_that_is_overtaken_leaves_no_duplicate),
		test_with_kit(a_thousand_saves_rewrite_each_byte_a_few_times),
		test_with_kit(a_repair_drops_a_kernel_that_is_bad_under_right_checksums),
		test_with_kit(a_repair_takes_a_stray_segment_home_and_leaves_a_newer_one),
		test_with_kit(a_dry_run_tells_all_and_changes_nothing),
		test_with_kit(only_stale_temporaries_of_ours_are_swept),
		test_with_kit(a_shelf_goes_with_its_empty_parents_unless_it_holds_something_newer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
