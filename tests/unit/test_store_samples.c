/* Real files of MIOpen, those below $MIOPEN_CACHE_SAMPLES, through a store. */
#include <ftw.h>

#include "support/storekit.h"

static struct kit *kit;
static unsigned files;

/* A system file goes where a user's file of its kind would. */
static const char *user_file_for(const char *name)
{
	if (files_kind(name) != FILE_UNKNOWN)
		return name;
	if (text_ends_with(name, ".kdb"))
		return KIT_KERNEL_FILE;
	if (text_ends_with(name, ".fdb.txt"))
		return KIT_FIND_FILE;
	if (text_ends_with(name, ".db.txt"))
		return "gfx90a6e.HIP.3_4_0_.udb.txt";
	return text_ends_with(name, ".db") ? "gfx90a6e_1.1.0.udb" : NULL;
}

static int round_trip(const char *path, const struct stat *status, int type, struct FTW *place)
{
	cleanup_records struct record_list original = { 0 }, served = { 0 }, again = { 0 };
	const char *file = user_file_for(path + place->base);

	if (type != FTW_F || !file || !status->st_size)
		return 0;
	const struct reader_source source = { .kind = files_kind(file), .scratch = &kit->dir };
	text_copy(kit->shelf.file, sizeof kit->shelf.file, file);
	cachefile_read(&(struct dir){ .fd = AT_FDCWD }, path, source, &original);

	const struct record_list half = { .items = original.items, .count = original.count / 2 };
	kit_publish(kit, kit_segment_of_records(kit, &half));
	assert_int_equal(kit_publish(kit, kit_segment_of_records(kit, &original)).present, half.count);
	kit_compact(kit, true);
	assert_int_equal(kit_verify(kit).faults, 0);

	kit_read_records(kit, &served);
	cachefile_write(&kit->dir, "filled", source.kind, &served);
	cachefile_read(&kit->dir, "filled", source, &again);
	assert_true(again.count > 0);
	if (source.kind == FILE_KERNELS)
		record_list_add_twins(&original);
	record_list_assert_equal(&original, &again);
	kit_remove_store(kit);
	files++;
	return 0;
}

static void every_sample_comes_back_from_a_store(void **state)
{
	const char *samples = getenv("MIOPEN_CACHE_SAMPLES");

	if (!samples || access(samples, R_OK) < 0)
		skip();
	kit = *state;
	assert_int_equal(nftw(samples, round_trip, 16, 0), 0);
	print_message("%u files\n", files);
	assert_true(files > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { test_with_kit(every_sample_comes_back_from_a_store) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
