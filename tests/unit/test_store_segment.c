/* A segment's bytes: what damage costs, what the index finds, and sizes from nothing to the limits. */
#include "store/builder.h"
#include "store/index.h"
#include "support/storekit.h"

enum {
	ENTRIES = 4,
	VERSION_AT = 8
};

struct span {
	uint64_t start, end;
};

struct specimen {
	char path[PATH_MAX];
	struct span entries[ENTRIES];
	uint64_t size;
};

static struct specimen make_specimen(struct kit *kit)
{
	cleanup_close int fd = kit_range(kit, 0, ENTRIES);
	struct specimen specimen;
	struct error err;
	cleanup_cursor struct cursor *cursor = cursor_open_fd(fd, "specimen", NULL, &err);

	for (int i = 0; i < ENTRIES; i++) {
		assert_int_equal(cursor_next(cursor, &err), LOOKUP_FOUND);
		specimen.entries[i] = (struct span){ cursor->item.offset, cursor->item.offset + cursor->item.length };
	}
	specimen.size = (uint64_t)cursor->status.st_size;
	kit_remove_store(kit);
	kit_publish(kit, dup(fd));
	text_copy(specimen.path, sizeof specimen.path, kit_path(kit, NULL));
	return specimen;
}

/* Exactly the entries that overlap `lost` are gone; a publish brings them back; and a repair leaves a sound store. */
static void assert_loses(struct kit *kit, const struct specimen *specimen, struct span lost)
{
	cleanup_reading struct reading reading = { 0 };
	struct verify_result result = { 0 };
	struct error err;

	kit_read(kit, &reading);
	for (unsigned key = 0; key < ENTRIES; key++) {
		const bool hit = lost.start < specimen->entries[key].end && specimen->entries[key].start < lost.end;

		assert_int_equal(reading_get(&reading, key).milliseconds, hit ? 0 : 7);
	}
	if (lost.start < specimen->entries[ENTRIES - 1].end)
		assert_contains(reading.damage, specimen->path);
	assert_int_equal(kit_verify(kit).faults, 1);
	assert_int_equal(kit_verify(kit).entries, reading.count);

	assert_between(kit_publish(kit, kit_range(kit, 0, ENTRIES)).written, ENTRIES - reading.count, ENTRIES);
	assert_works(verify_shelf(&kit->store, &kit->shelf, true, &(struct maintenance){ 0 }, &result, &err), &err);
	kit_read(kit, &reading);
	assert_int_equal(reading.count, ENTRIES);
	assert_int_equal(kit_verify(kit).faults, result.faults - result.repaired);
}

static void a_flipped_bit_costs_only_its_entry(void **state)
{
	const uint64_t size = make_specimen(*state).size;

	for (uint64_t at = 0; at < size; at++) {
		const struct specimen specimen = make_specimen(*state);
		/* Another version number makes it a file that we must not interpret. */
		const bool newer = at > VERSION_AT && at < VERSION_AT + 4;

		kit_flip(specimen.path, (off_t)at);
		assert_loses(*state, &specimen, newer ? (struct span){ 0, size } : (struct span){ at, at + 1 });
	}
}

static void a_cut_costs_only_what_follows_it(void **state)
{
	const uint64_t size = make_specimen(*state).size;

	for (uint64_t at = 0; at < size; at++) {
		const struct specimen specimen = make_specimen(*state);

		assert_int_equal(truncate(specimen.path, (off_t)at), 0);
		assert_loses(*state, &specimen, (struct span){ at, size });
	}
}

static void a_reader_finds_its_way_after_a_long_hole(void **state)
{
	static const uint8_t zeroes[600000];
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = *state;
	const struct specimen specimen = make_specimen(kit);

	kit_remove_store(kit);
	kit_publish(kit, kit_range(kit, 0, 10000));
	cleanup_close int fd = open(kit_path(kit, NULL), O_WRONLY);
	assert_int_equal(fs_write_at(fd, zeroes, sizeof zeroes, specimen.entries[1].start), 0);
	kit_read(kit, &reading);

	const uint64_t length = specimen.entries[1].end - specimen.entries[1].start;
	assert_int_equal(reading.count, 10000 - (sizeof zeroes + length - 1) / length);
}

static void a_segment_inside_a_value_is_never_taken_for_entries(void **state)
{
	cleanup_records struct record_list records = { 0 };
	struct kit *kit = *state;
	cleanup_close int inner = kit_range(kit, 0, ENTRIES);
	uint8_t bytes[4096];

	record_list_add(&records, LITERAL("outer"), (struct bytes){ bytes, (size_t)fs_read_at(inner, bytes, 4096, 0) });
	kit_publish(kit, kit_segment_of_records(kit, &records));
	kit_flip(kit_path(kit, NULL), get_le32(bytes + 12));
	kit_read_records(kit, &records);
	assert_int_equal(records.count, 0);
}

static void another_builds_segment_is_never_served(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = *state, other = *kit;

	other.build.id[0] = 'f';
	kit_plant(kit, kit_range(&other, 0, ENTRIES), "build.seg");
	other = *kit;
	text_copy(other.shelf.file, sizeof other.shelf.file, "gfx942130.HIP.3_4_0_.ufdb.txt");
	kit_plant(kit, kit_range(&other, 0, ENTRIES), "gpu.seg");
	kit_read(kit, &reading);
	assert_int_equal(reading.count, 0);
	assert_contains(reading.damage, "build.seg belongs to " KIT_FIND_FILE " of build f123");
	assert_contains(reading.damage, "gpu.seg belongs to gfx942130");

	kit_flip(kit_path(kit, "build.seg"), 0);
	kit_read(kit, &reading);
	assert_int_equal(reading.count, 0);
	assert_int_equal(kit_publish(kit, kit_range(kit, 0, ENTRIES)).written, ENTRIES);
}

static void a_huge_empty_file_is_given_up_quickly(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = *state;

	kit_plant(kit, open("/dev/null", O_RDONLY), "huge.seg");
	assert_int_equal(truncate(kit_path(kit, NULL), (off_t)1 << 40), 0);
	kit_read(kit, &reading);
	assert_contains(reading.damage, "huge.seg is damaged");
}

static void the_index_finds_what_is_there_and_nothing_else(void **state)
{
	const unsigned sizes[] = { 0, 1, 63, 64, 65, 128, 40000 };

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		cleanup_close int fd = kit_range(*state, 0, sizes[i]);
		struct error err;
		cleanup_cursor struct cursor *cursor = cursor_open_fd(fd, "segment", NULL, &err);
		cleanup_index struct index index = index_open(cursor, 1);

		for (unsigned key = 0; key < 2 * sizes[i] + 9; key += 1 + sizes[i] / 1000) {
			struct fact_text text;
			const struct entry entry = kit_entry(&(struct fact){ .key = key }, &text);
			struct segment_item item;

			assert_int_equal(
				index_find(&index, entry_digest(entry.record.key, entry.switches), &item, &err),
				key < sizes[i]);
			if (key < sizes[i])
				assert_int_equal(cursor_confirm(cursor, &item, item.offset + item.length, &err),
						 VERDICT_SOUND);
		}
		assert_int_equal(cursor->state, SEGMENT_SOUND);
	}
}

static void entries_of_every_size_come_back(void **state)
{
	const size_t sizes[] = { 1, 9 << 20, 8000, 250 << 10, 256 << 10, 3 << 20, 3 << 20, 3 << 20, 5 };
	cleanup_records struct record_list records = { 0 }, again = { 0 };
	struct kit *kit = *state;

	text_copy(kit->shelf.file, sizeof kit->shelf.file, "3.5.2./" KIT_KERNEL_FILE);
	for (unsigned i = COUNT_OF(sizes); i--;)
		record_list_add_kernel(&records, i, i % 2 ? RECORD_MAX_KEY : 16, sizes[i]);
	kit_publish(kit, kit_segment_of_records(kit, &records));
	assert_int_equal(kit_publish(kit, kit_segment_of_records(kit, &records)).present, COUNT_OF(sizes));
	kit_plant(kit, kit_segment_of_records(kit, &records), "twin.seg");
	kit_read_records(kit, &again);
	record_list_sort(&records);
	record_list_assert_equal(&records, &again);
	assert_int_equal(kit_verify(kit).faults, 0);
}

static void a_spool_refuses_what_the_format_cannot_hold(void **state)
{
	struct kit *kit = *state;
	const struct bytes one = LITERAL("1");
	const struct entry refused[] = {
		{ .record = { one, one } },
		{ .record.value = one, .generation = 1 },
		{ .record = { one, one }, .generation = 1, .tombstone = true },
		{ .record = { { one.data, RECORD_MAX_KEY + 1 }, one }, .generation = 1 },
		{ .record = { one, { one.data, RECORD_MAX_VALUE + 1 } }, .generation = 1 },
		{ .record = { one, one }, .switches = { one.data, 1024 }, .generation = 1 },
	};
	struct error err;
	cleanup(spool_free) struct spool *spool = spool_open(&kit->dir, &kit->build, KIT_FIND_FILE, &err);

	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		assert_int_equal(spool_add(spool, &refused[i], &err), -1);
		assert_int_equal(err.code, EBADMSG);
	}
	assert_null(spool_open(&kit->dir, &kit->build, "../x.ukdb", &err));
	assert_null(spool_open(&kit->dir, &(struct build){ .id = ".." }, KIT_FIND_FILE, &err));
}

static void entries_out_of_order_are_damage(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	cleanup_builder struct builder builder = { 0 };
	struct kit *kit = *state;
	struct error err;
	const int fd = fs_open_scratch(&kit->dir, &err);

	assert_works(builder_open(&builder, fd, "here", &kit->build, KIT_FIND_FILE, &err), &err);
	for (const char *key = "1302"; *key; key++) {
		struct fact_text text;
		const struct entry entry = kit_entry(&(struct fact){ (unsigned)(*key - '0'), 1, 7, "", 0 }, &text);

		assert_works(builder_add(&builder, &entry, &err), &err);
	}
	assert_works(builder_finish(&builder, NULL, &err), &err);
	kit_plant(kit, fd, "a.seg");
	kit_read(kit, &reading);
	assert_contains(reading.damage, "out of order (2 of 4 entries lost)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(a_flipped_bit_costs_only_its_entry),
		test_with_kit(a_cut_costs_only_what_follows_it),
		test_with_kit(a_reader_finds_its_way_after_a_long_hole),
		test_with_kit(a_segment_inside_a_value_is_never_taken_for_entries),
		test_with_kit(another_builds_segment_is_never_served),
		test_with_kit(a_huge_empty_file_is_given_up_quickly),
		test_with_kit(the_index_finds_what_is_there_and_nothing_else),
		test_with_kit(entries_of_every_size_come_back),
		test_with_kit(a_spool_refuses_what_the_format_cannot_hold),
		test_with_kit(entries_out_of_order_are_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
