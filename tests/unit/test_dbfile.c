#include "miopen/dbfile.h"
#include "support/cachefile.h"

static void settling_folds_the_wal_in(void **state)
{
	const struct dir *dir = *state;
	sqlite3 *db = cachefile_connect(dir, "live");
	struct error err;

	cachefile_execute(db, "PRAGMA journal_mode = WAL; PRAGMA user_version = 9; CREATE TABLE t (a);"
			      "INSERT INTO t VALUES (zeroblob(100000))");
	cachefile_copy(dir, "live", "db");
	cachefile_copy(dir, "live-wal", "db-wal");
	sqlite3_close(db);
	for (const char *const *name = (const char *const[]){ "db", "live", NULL }; *name; name++) {
		assert_int_equal(dbfile_settle(dir, *name, &err), 0);
		assert_int_equal(faccessat(dir->fd, "db-wal", F_OK, 0), -1);
		assert_string_equal(cachefile_query(dir, *name, "PRAGMA journal_mode"), "delete");
		assert_string_equal(cachefile_query(dir, *name, "SELECT length(a) FROM t"), "100000");
		assert_string_equal(cachefile_query(dir, *name, "PRAGMA user_version"), "9");
		assert_string_equal(cachefile_query(dir, *name, "PRAGMA integrity_check"), "ok");
	}
}

static void a_file_that_is_no_database_is_left(void **state)
{
	struct error err;

	unit_write_file(*state, "db", "words");
	assert_int_equal(dbfile_settle(*state, "db", &err), 0);
	assert_int_equal(cachefile_size(*state, "db"), 5);
}

static void a_copy_keeps_its_holes(void **state)
{
	const struct dir *dir = *state;
	const struct dbfile_scratch scratch = dbfile_scratch_in(dir);
	cleanup_close int from = cachefile_open(dir, "db");
	struct stat status;
	char text[7] = "";

	assert_int_equal(fs_write_at(from, "middle", 6, 32 << 20), 0);
	assert_int_equal(ftruncate(from, 64 << 20), 0);
	assert_int_equal(dbfile_scratch_copy(&scratch, "", from), 0);
	cleanup_close int copy = cachefile_open(dir, scratch.name.text);
	assert_int_equal(fs_read_at(copy, text, 6, 32 << 20), 6);
	assert_string_equal(text, "middle");
	assert_int_equal(fstat(copy, &status), 0);
	assert_int_equal(status.st_size, 64 << 20);
	assert_true(status.st_blocks * 512 < 8 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_dir(settling_folds_the_wal_in),
		test_in_dir(a_file_that_is_no_database_is_left),
		test_in_dir(a_copy_keeps_its_holes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
