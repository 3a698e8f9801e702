/* Real files of MIOpen, which the repository does not hold: those below $MIOPEN_CACHE_SAMPLES. */
#include <ftw.h>

#include "miopen/files.h"
#include "miopen/kinds.h"
#include "support/cachefile.h"
#include "util/text.h"

static const struct dir *work;
static unsigned files;

static enum file_kind kind_of(const char *name)
{
	if (text_ends_with(name, ".kdb"))
		return FILE_KERNELS;
	if (text_ends_with(name, ".fdb.txt"))
		return FILE_FIND;
	if (text_ends_with(name, ".db.txt"))
		return FILE_PERF_TEXT;
	return text_ends_with(name, ".db") ? FILE_PERF_SQL : files_kind(name);
}

/* SQLite, on a copy, says whether our file has the rows and the columns of the original. */
static void compare_databases(const char *path, enum file_kind kind, size_t twins)
{
	const char *rows = kind == FILE_KERNELS ? "kern_db" : "config JOIN perf_db ON config.id = perf_db.config";
	cleanup_close int from = open(path, O_RDONLY), to = cachefile_open(work, "original");
	char sql[256], count[32];

	assert_int_equal(fs_copy(to, from), 0);
	text_format(sql, sizeof sql, "SELECT count(*) FROM %s", rows);
	text_format(count, sizeof count, "%zu", strtoul(cachefile_query(work, "original", sql), NULL, 10) + twins);
	assert_string_equal(cachefile_query(work, "written", sql), count);
	assert_string_equal(cachefile_query(work, "written", "PRAGMA integrity_check"), "ok");

	const char *schema_sql =
		"SELECT replace(group_concat(sql), ' ', '') FROM (SELECT sql FROM sqlite_master ORDER BY name)";
	cleanup_free char *schema = strdup(cachefile_query(work, "original", schema_sql));
	assert_string_equal(cachefile_query(work, "written", schema_sql), schema);
	unlinkat(work->fd, "original", 0);
}

static int round_trip(const char *path, const struct stat *status, int type, struct FTW *place)
{
	const struct reader_source source = { .kind = kind_of(path + place->base), .scratch = work };
	cleanup_records struct record_list original = { 0 }, again = { 0 };
	struct error err;

	if (type != FTW_F || source.kind == FILE_UNKNOWN || !status->st_size)
		return 0;
	cachefile_read(&(struct dir){ .fd = AT_FDCWD }, path, source, &original);
	assert_string_equal(original.damage, "");
	const size_t count = original.count;

	assert_true(count > 0);
	array_for_each(record, &original)
		if (record_check(source.kind, record, &err) < 0)
			fail_msg("%s: %s", path, err.text);

	cachefile_write(work, "written", source.kind, &original);
	cachefile_read(work, "written", source, &again);
	assert_string_equal(again.damage, "");
	if (source.kind == FILE_KERNELS)
		record_list_add_twins(&original);
	record_list_assert_equal(&original, &again);
	if (kind_traits(source.kind)->is_sqlite)
		compare_databases(path, source.kind, again.count - count);
	files++;
	return 0;
}

static void every_sample_comes_back_with_the_same_records(void **state)
{
	const char *samples = getenv("MIOPEN_CACHE_SAMPLES");

	if (!samples || access(samples, R_OK) < 0)
		skip();
	work = *state;
	assert_int_equal(nftw(samples, round_trip, 16, 0), 0);
	print_message("%u files\n", files);
	assert_true(files > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { test_in_dir(every_sample_comes_back_with_the_same_records) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
