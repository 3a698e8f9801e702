/* What a fill is served: seeds, switches, limits, and shelves of thousands of segments. */
#include <sys/resource.h>

#include "support/child.h"
#include "support/storekit.h"

/* Of a fact's key and a value with one digit. */
enum {
	ENTRY_BYTES = 8 + 41
};

static struct store make_seed(struct kit *kit, const char *name, const struct fact *facts, size_t count)
{
	kit_use_store(kit, name);
	kit_save(kit, facts, count);
	const struct store seed = kit->store;
	kit->store = STORE_CLOSED;
	kit_use_store(kit, "store");
	return seed;
}

static void assert_served(const struct reading *reading, unsigned key, unsigned milliseconds, uint64_t generation)
{
	assert_int_equal(reading_get(reading, key).milliseconds, milliseconds);
	assert_int_equal(reading_get(reading, key).generation, generation);
}

static void a_store_that_does_not_exist_is_empty_and_stays_so(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = *state;

	kit_read(kit, &reading);
	assert_int_equal(reading.beginnings, 1);
	assert_int_equal(reading.count, 0);
	assert_int_equal(access(kit->store.root.path, F_OK), -1);
}

static void the_store_lies_above_its_seeds(void **state)
{
	struct kit *kit = *state;
	struct store seeds[] = {
		make_seed(kit, "first",
			  FACTS({ 1, 9, 1, "", 0 }, { 2, 9, 1, "", 0 }, { 3, 1, 3, "", 0 }, { 4, 1, 0, "", 0 })),
		make_seed(kit, "second", FACTS({ 0, 1, 2, "", 0 }, { 3, 9, 2, "", 0 }, { 4, 9, 2, "", 0 })),
	};
	cleanup_reading struct reading reading = { .seeds = seeds, .seed_count = 2 };

	kit_save(kit, FACTS({ 1, 2, 5, "", 0 }, { 2, 3, 0, "", 0 }));
	kit_read(kit, &reading);
	assert_served(&reading, 0, 2, 0);
	assert_served(&reading, 1, 5, 2);
	assert_served(&reading, 2, 0, 3);
	assert_served(&reading, 3, 3, 0);
	assert_served(&reading, 4, 0, 0);
	assert_string_equal(reading.damage, "");

	assert_int_equal(fchmodat(seeds[0].root.fd, "v1", 0777, 0), 0);
	kit_read(kit, &reading);
	assert_contains(reading.damage, "first/v1: it is world-writable");
	assert_served(&reading, 3, 2, 0);
	store_close(&seeds[0]);
	store_close(&seeds[1]);
}

static void switches_keep_their_records_to_themselves(void **state)
{
	struct kit *kit = *state;
	cleanup_store struct store seed = make_seed(kit, "seed", FACTS({ 3, 1, 6, "MIOPEN_DEBUG_A=0", 0 }));
	cleanup_reading struct reading reading = { .seeds = &seed, .seed_count = 1 };

	kit_save(kit,
		 FACTS({ 0, 1, 1, "", 0 }, { 0, 2, 2, "MIOPEN_DEBUG_A=0", 0 }, { 1, 4, 3, "", 0 },
		       { 1, 5, 9, "MIOPEN_DEBUG_B=0", 0 }, { 2, 1, 4, "MIOPEN_DEBUG_A=0", 0 }, { 3, 1, 5, "", 0 }));
	kit_read(kit, &reading);
	assert_served(&reading, 0, 1, 1);
	assert_served(&reading, 1, 3, 4);
	assert_served(&reading, 2, 0, 0);
	assert_served(&reading, 3, 5, 1);

	reading.switches = "MIOPEN_DEBUG_A=0";
	kit_read(kit, &reading);
	assert_served(&reading, 0, 2, 2);
	assert_served(&reading, 1, 3, 0);
	assert_served(&reading, 2, 4, 1);
	assert_served(&reading, 3, 6, 0);
}

static const char *fitting(const struct kit *kit, unsigned room)
{
	static char keys[32];
	cleanup_reading struct reading reading = { .limit = room * ENTRY_BYTES + 1 };

	kit_read(kit, &reading);
	*keys = '\0';
	for (unsigned key = 0; key < reading.keys.count; key++)
		if (reading_get(&reading, key).fits)
			text_append(keys, sizeof keys, "%u", key);
	return keys;
}

static void a_limit_keeps_the_newest_and_ties_still_fill_it(void **state)
{
	struct kit *kit = *state;
	const struct fact newest[] = { { 5, 1, 7, "", 30 }, { 6, 1, 7, "", 30 }, { 7, 1, 7, "", 30 } };

	kit_save(kit, FACTS({ 0, 1, 7, "", 10 }, { 1, 1, 7, "", 10 }, { 2, 1, 7, "", 10 }, { 3, 1, 7, "", 20 },
			    { 4, 1, 7, "", 5 }, { 8, 1, 7, "MIOPEN_DEBUG_A=0", 99 }));
	kit_save(kit, newest, COUNT_OF(newest));
	/* Duplicates and what is forgotten take no room. */
	kit_plant(kit, kit_segment(kit, newest, COUNT_OF(newest)), "twin.seg");
	kit_forget(kit, 7, 1);

	assert_string_equal(fitting(kit, 0), "");
	assert_string_equal(fitting(kit, 1), "5");
	assert_string_equal(fitting(kit, 3), "356");
	assert_string_equal(fitting(kit, 5), "01356");
	assert_string_equal(fitting(kit, 7), "0123456");
}

static void a_limit_holds_without_an_index(void **state)
{
	struct kit *kit = *state;

	kit_publish(kit, kit_range(kit, 0, 9));
	kit_flip(kit_path(kit, NULL), (off_t)kit_verify(kit).bytes - 1);
	assert_string_equal(fitting(kit, 4), "0123");
}

static void use_few_descriptors(void *context, unsigned segments)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = context;

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, 100 }), 0);
	kit_read(kit, &reading);
	assert_int_equal(reading.count, segments + 1);
	assert_string_equal(reading.damage, "");
	assert_int_equal(kit_publish(kit, kit_range(kit, segments + 1, 1)).written, 1);
	assert_int_equal(kit_forget(kit, 0, 1), 1);
	assert_true(kit_compact(kit, false).merged >= segments);
	assert_false(compact_is_due(kit_count_segments(kit)));
	kit_read(kit, &reading);
	assert_int_equal(reading.count, segments + 1);
}

static void nine_thousand_segments_need_few_descriptors(void **state)
{
	enum {
		SEGMENTS = 9000
	};
	char name[32];

	for (unsigned i = 0; i < SEGMENTS; i++) {
		text_format(name, sizeof name, "%u.seg", i);
		kit_plant(*state, kit_range(*state, i, 2), name);
	}
	child_wait(child_start(use_few_descriptors, *state, SEGMENTS));
}

static void what_is_no_segment_is_ignored(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = *state;

	kit_plant(kit, kit_range(kit, 5, 1), "notes.txt");
	assert_int_equal(mkfifo(kit_path(kit, "fifo.seg"), 0600), 0);
	assert_int_equal(mkdir(kit_path(kit, "directory.seg"), 0700), 0);
	assert_int_equal(symlink("notes.txt", kit_path(kit, "link.seg")), 0);
	kit_publish(kit, kit_range(kit, 0, 1));
	kit_publish(kit, kit_range(kit, 1, 1));
	assert_int_equal(kit_compact(kit, true).merged, 2);
	kit_read(kit, &reading);
	assert_int_equal(reading.count, 2);
	assert_string_equal(reading.damage, "");
	assert_int_equal(kit_verify(kit).faults, 0);
}

struct hurry {
	uint64_t limit, unread;
	const struct follow *met;
	size_t met_at_first;
	char order[16];
};

static int set_limit(void *context, uint64_t bytes, uint64_t *limit, struct error *err)
{
	struct hurry *hurry = context;

	(void)bytes, (void)err;
	*limit = hurry->limit;
	hurry->met_at_first = hurry->met->met_count;
	return 0;
}

static int note_key(void *context, const struct view_item *item, struct error *err)
{
	struct hurry *hurry = context;

	(void)err;
	text_append(hurry->order, sizeof hurry->order, "%c", item->key.data[0]);
	return 0;
}

static struct hurry read_kernels(struct kit *kit, uint64_t limit, int64_t deadline)
{
	cleanup(follow_free) struct follow met;
	struct hurry hurry = { .limit = limit, .met = &met };
	const struct view_request request = { .store = &kit->store,
					      .shelf = kit->shelf,
					      .scratch = &kit->dir,
					      .deadline = deadline,
					      .met = &met,
					      .unread = &hurry.unread };
	const struct view_visitor visitor = { .begin = set_limit, .item = note_key, .context = &hurry };
	struct error err;

	follow_init(&met, &kit->shelf);
	assert_works(view_read(&request, &visitor, &err), &err);
	hurry.met = NULL;
	return hurry;
}

static void kernels_come_newest_first_where_time_or_room_is_short(void **state)
{
	static const uint8_t code[3 << 20];
	const int64_t times[] = { 20, 10, 40, 30 };
	struct kit *kit = *state;
	struct error err;

	text_copy(kit->shelf.file, sizeof kit->shelf.file, KIT_KERNEL_FILE);
	for (size_t i = 0; i < COUNT_OF(times); i++) {
		cleanup(spool_free) struct spool *spool = spool_open(&kit->dir, &kit->build, kit->shelf.file, &err);
		const struct entry entry = { .record = { { (const uint8_t *)"abcd" + i, 1 }, { code, sizeof code } },
					     .generation = 1,
					     .origin.time = times[i] };
		const int fd = fs_open_scratch(&kit->dir, &err);

		assert_works(spool_add(spool, &entry, &err) < 0 ? -1 : spool_finish(spool, fd, &err), &err);
		kit_publish(kit, fd);
	}
	kit_compact(kit, true);
	assert_string_equal(read_kernels(kit, UINT64_MAX, CLOCK_NEVER).order, "abcd");

	const struct hurry late = read_kernels(kit, UINT64_MAX, 0), cramped = read_kernels(kit, 7 << 20, CLOCK_NEVER);
	assert_string_equal(late.order, "cdab");
	assert_string_equal(cramped.order, "cd");
	assert_int_equal(cramped.unread, 2);
	assert_int_equal(cramped.met_at_first, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(a_store_that_does_not_exist_is_empty_and_stays_so),
		test_with_kit(the_store_lies_above_its_seeds),
		test_with_kit(switches_keep_their_records_to_themselves),
		test_with_kit(a_limit_keeps_the_newest_and_ties_still_fill_it),
		test_with_kit(a_limit_holds_without_an_index),
		test_with_kit(kernels_come_newest_first_where_time_or_room_is_short),
		test_with_kit(nine_thousand_segments_need_few_descriptors),
		test_with_kit(what_is_no_segment_is_ignored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
