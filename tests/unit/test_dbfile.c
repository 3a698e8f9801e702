#include <sys/wait.h>

#include "miopen/dbfile.h"
#include "support/cachefile.h"

#define INSERT "INSERT INTO kern_db VALUES (NULL, 'new.o', '', x'00', 'hash', 0)"

/* Leaves "db" as a fill that was killed halfway does, with a journal that leads back to `original`. */
static void tear_a_fill(const struct dir *dir, const char *original)
{
	cleanup_records struct record_list list = { 0 };
	cleanup_close int original_fd = original ? cachefile_open(dir, original) : -1;
	cleanup_close int journal_fd = cachefile_open(dir, "db-journal");

	assert_int_equal(dbfile_write_journal(journal_fd, original_fd), 0);
	for (unsigned i = 0; i < 40; i++)
		record_list_add_kernel(&list, i, 1000, 7000);
	cachefile_write(dir, "db", (struct writer_options){ .kind = FILE_KERNELS, .mark = 2 }, &list);
	cleanup_close int fd = cachefile_open(dir, "db");
	assert_int_equal(ftruncate(fd, 200000), 0);

	cachefile_read(dir, "db", (struct reader_source){ .kind = FILE_KERNELS, .scratch = dir }, &list);
	assert_int_equal(list.count, 0);
	assert_string_equal(list.damage, "");
}

static void sqlite_rolls_a_torn_fill_back_to_nothing(void **state)
{
	tear_a_fill(*state, NULL);
	assert_string_equal(cachefile_query(*state, "db", "SELECT count(*) FROM sqlite_master"), "0");
	assert_int_equal(cachefile_size(*state, "db"), 0);
}

static void sqlite_rolls_a_torn_fill_back_to_the_guard(void **state)
{
	const struct writer_options options = { .kind = FILE_KERNELS, .guard = "strict", .mark = 1 };

	cachefile_write(*state, "guarded", options, &(struct record_list){ 0 });
	tear_a_fill(*state, "guarded");
	assert_string_equal(cachefile_query(*state, "db", INSERT), "strict");
	assert_string_equal(cachefile_query(*state, "db", "PRAGMA integrity_check"), "ok");
	assert_int_equal(cachefile_size(*state, "db"), cachefile_size(*state, "guarded"));
	cleanup_close int fd = cachefile_open(*state, "db");
	assert_int_equal(dbfile_mark(fd), 1);
}

static bool another_process_can_read(const struct dir *dir)
{
	const pid_t child = fork();
	int status;

	if (!child)
		_exit(strcmp(cachefile_query(dir, "db", "SELECT count(*) FROM kern_db"), "0") != 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	return !status;
}

static void the_lock_keeps_sqlite_out(void **state)
{
	cachefile_write(*state, "db", (struct writer_options){ .kind = FILE_KERNELS }, &(struct record_list){ 0 });
	cleanup_close int fd = cachefile_open(*state, "db");
	assert_int_equal(dbfile_lock(fd), 0);
	assert_false(another_process_can_read(*state));
	dbfile_unlock(fd);
	assert_true(another_process_can_read(*state));
}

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

static void a_file_that_is_no_database_has_no_mark_and_is_left(void **state)
{
	struct error err;

	unit_write_file(*state, "db", "words");
	assert_int_equal(dbfile_settle(*state, "db", &err), 0);
	assert_int_equal(cachefile_size(*state, "db"), 5);
	cleanup_close int fd = cachefile_open(*state, "db");
	assert_int_equal(dbfile_mark(fd), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_dir(sqlite_rolls_a_torn_fill_back_to_nothing),
		test_in_dir(sqlite_rolls_a_torn_fill_back_to_the_guard),
		test_in_dir(the_lock_keeps_sqlite_out),
		test_in_dir(settling_folds_the_wal_in),
		test_in_dir(a_file_that_is_no_database_has_no_mark_and_is_left),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
