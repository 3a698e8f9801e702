#include <signal.h>
#include <sys/wait.h>

#include "support/cachefile.h"
#include "util/clock.h"
#include "util/text.h"

#define COLUMNS "kernel_name, kernel_args, kernel_blob, kernel_hash, uncompressed_size"
#define TABLE "CREATE TABLE kern_db (id INTEGER PRIMARY KEY ASC, " COLUMNS ");"
#define HASH "'0123456789abcdef0123456789abcdef'"
#define COUNTING(count) "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < " #count ") "

/* With pages of 4096 bytes, a row of 3000 has a leaf to itself. */
#define INSERT(count, size) \
	COUNTING(count) \
	"INSERT INTO kern_db SELECT NULL, 'k' || i || '-' || (SELECT count(*) FROM kern_db), ' -O3', " \
	"zeroblob(" #size "), " HASH ", 0 FROM n;"

static void read_kernels(const struct dir *dir, const char *name, struct record_list *list)
{
	cachefile_read(dir, name, (struct reader_source){ .kind = FILE_KERNELS, .scratch = dir }, list);
}

static void make(const struct dir *dir, const char *sql)
{
	unlinkat(dir->fd, "db", 0);
	assert_string_equal(cachefile_query(dir, "db", sql), "");
}

static size_t count_files(const struct dir *dir)
{
	cleanup(names_free) struct names names = { 0 };
	struct error err;

	assert_int_equal(dir_list(dir, &names, &err), 0);
	return names.count;
}

/* Overwrites the start of the page that holds `text`. */
static void spoil_page(const struct dir *dir, const char *text)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	cleanup_close int fd = cachefile_open(dir, "db");

	assert_int_equal(fs_read_file(dir->fd, "db", 64 << 20, &content), 0);
	const uint8_t *found = memmem(content.data + 8192, content.size - 8192, text, strlen(text));
	assert_non_null(found);
	assert_int_equal(fs_write_at(fd, "\x7f\x7f\x7f\x7f", 4, (size_t)(found - content.data) / 4096 * 4096), 0);
}

static void a_database_without_tables_is_no_damage(void **state)
{
	cleanup_records struct record_list list = { 0 };

	make(*state, "");
	read_kernels(*state, "db", &list);
	assert_string_equal(list.damage, "");
	make(*state, "PRAGMA user_version = 1");
	read_kernels(*state, "db", &list);
	assert_string_equal(list.damage, "");
	unit_write_file(*state, "db", "version https://git-lfs.example/spec/v1\n");
	read_kernels(*state, "db", &list);
	assert_string_equal(list.damage, "db: dropped the file: it is not a database\n");
}

static void a_live_database_is_read_with_its_wal_and_not_disturbed(void **state)
{
	cleanup_records struct record_list list = { 0 };
	sqlite3 *db = cachefile_connect(*state, "db");

	cachefile_execute(db, "PRAGMA journal_mode = WAL; PRAGMA cache_size = 5;" TABLE INSERT(20, 3000));
	cachefile_execute(db, "BEGIN EXCLUSIVE;" INSERT(100, 3000));
	read_kernels(*state, "db", &list);
	assert_string_equal(list.damage, "");
	assert_int_equal(list.count, 20);
	assert_int_equal(cachefile_size(*state, "db"), 4096);
	assert_int_equal(count_files(*state), 3);
	cachefile_read(*state, "db", (struct reader_source){ .kind = FILE_KERNELS, .access = READER_ORDINARY }, &list);
	assert_int_equal(list.count, 20);
	cachefile_execute(db, "COMMIT");
	sqlite3_close(db);

	read_kernels(*state, "db", &list);
	assert_int_equal(list.count, 120);
	assert_int_equal(count_files(*state), 1);
}

static void a_hot_journal_is_rolled_back_on_a_copy(void **state)
{
	cleanup_records struct record_list before = { 0 }, list = { 0 };
	sqlite3 *db = cachefile_connect(*state, "live");

	cachefile_execute(db, "PRAGMA synchronous = FULL; PRAGMA cache_size = 10;" TABLE INSERT(40, 3000));
	cachefile_execute(db, "UPDATE kern_db SET kernel_blob = randomblob(3000)");
	read_kernels(*state, "live", &before);
	cachefile_execute(db, "BEGIN; UPDATE kern_db SET kernel_args = ' -O0';" INSERT(40, 3000));
	cachefile_copy(*state, "live", "db");
	cachefile_copy(*state, "live-journal", "db-journal");
	sqlite3_close(db);

	const uint64_t size = cachefile_size(*state, "db");
	assert_true(size > cachefile_size(*state, "live"));
	read_kernels(*state, "db", &list);
	assert_string_equal(list.damage, "");
	record_list_assert_equal(&list, &before);
	assert_int_equal(cachefile_size(*state, "db"), size);
	assert_int_equal(count_files(*state), 3);

	cachefile_read(*state, "db", (struct reader_source){ .kind = FILE_KERNELS, .access = READER_ORDINARY }, &list);
	record_list_assert_equal(&list, &before);
}

static void older_rows_are_not_even_read(void **state)
{
	cleanup_records struct record_list list = { 0 };

	make(*state, TABLE INSERT(30, 3000));
	spoil_page(*state, "k20-");
	cachefile_read(*state, "db", (struct reader_source){ .kind = FILE_KERNELS, .known = 20 }, &list);
	assert_string_equal(list.damage, "");
	assert_int_equal(list.count, 10);
	assert_int_equal(list.last_row, 30);
	cachefile_read(*state, "db", (struct reader_source){ .kind = FILE_KERNELS, .known = 40 }, &list);
	assert_int_equal(list.count, 0);
	assert_int_equal(list.last_row, 40);
}

static void a_corrupt_page_costs_only_its_rows(void **state)
{
	cleanup_records struct record_list list = { 0 };

	for (int sparse = 0; sparse < 2; sparse++) {
		make(*state, sparse ? TABLE INSERT(30, 3000) "UPDATE kern_db SET id = id * 1000003; VACUUM"
				    : TABLE INSERT(30, 3000));
		spoil_page(*state, "k1-");
		spoil_page(*state, "k10-");
		spoil_page(*state, "k12-");
		spoil_page(*state, "k30-");
		read_kernels(*state, "db", &list);
		assert_int_equal(list.count, 26);
		assert_contains(list.damage, "db: dropped what follows row 0 of kern_db: it is corrupt\n");
	}
}

static void a_broken_chain_costs_only_its_row(void **state)
{
	cleanup_records struct record_list list = { 0 };

	make(*state,
	     TABLE INSERT(9, 10) "UPDATE kern_db SET kernel_blob = "
				 "CAST(hex(zeroblob(5000)) || 'middle' || hex(zeroblob(5000)) AS BLOB) WHERE id = 5");
	spoil_page(*state, "middle");
	read_kernels(*state, "db", &list);
	assert_int_equal(list.count, 8);
	assert_string_equal(list.damage, "db: dropped what follows row 4 of kern_db: it is corrupt\n");
}

static void a_truncated_database_gives_its_whole_pages(void **state)
{
	cleanup_records struct record_list list = { 0 };

	make(*state, TABLE INSERT(30, 3000));
	cleanup_close int fd = cachefile_open(*state, "db");
	assert_int_equal(ftruncate(fd, (2 + 12) * 4096 + 4000), 0);
	read_kernels(*state, "db", &list);
	assert_int_equal(list.count, 12);
	assert_contains(list.damage, "db: it is truncated");
	assert_contains(list.damage, "in row 13: its MD5 is malformed");
	assert_contains(list.damage, "what follows row 13 ");
	assert_int_equal(ftruncate(fd, 200), 0);
	read_kernels(*state, "db", &list);
	assert_int_equal(list.count, 0);
	assert_contains(list.damage, "db: it is truncated");
}

static void a_malformed_row_is_named(void **state)
{
	cleanup_records struct record_list list = { 0 };

	make(*state, TABLE INSERT(6, 10) "UPDATE kern_db SET kernel_hash = 'abc' WHERE id = 1;"
					 "UPDATE kern_db SET kernel_blob = NULL WHERE id = 2; UPDATE kern_db SET "
					 "uncompressed_size = -1 WHERE id = 3;"
					 "UPDATE kern_db SET kernel_name = 'same' WHERE id > 4");
	read_kernels(*state, "db", &list);
	assert_int_equal(list.count, 2);
	assert_string_equal(list.damage, "db: dropped the kernel \"k1-0\" in row 1: its MD5 is malformed\n"
					 "db: dropped the kernel \"k2-0\" in row 2: a column has the wrong type\n"
					 "db: dropped the kernel \"k3-0\" in row 3: it is too large\n");
}

static void an_oversized_kernel_or_file_is_refused(void **state)
{
	cleanup_records struct record_list list = { 0 };

	make(*state, "PRAGMA page_size = 65536;" TABLE INSERT(1, 67108865) INSERT(1, 10));
	read_kernels(*state, "db", &list);
	assert_int_equal(list.count, 1);
	assert_contains(list.damage, "too large");
	cleanup_close int fd = cachefile_open(*state, "db");
	assert_int_equal(ftruncate(fd, READER_MAX_DATABASE + 1), 0);
	read_kernels(*state, "db", &list);
	assert_string_equal(list.damage, "db: dropped the file: it is too large\n");
}

static void only_a_real_table_with_the_known_columns_is_read(void **state)
{
	static const char *const schemas[] = {
		"CREATE VIEW kern_db (id, " COLUMNS ") AS " COUNTING(1e18) "SELECT i, i || '', '', x'00', " HASH
									   ", 0 FROM n",
		"CREATE VIRTUAL TABLE kern_db USING fts4 (id, " COLUMNS ")",
		"CREATE TABLE kern_db (id INTEGER PRIMARY KEY, " COLUMNS " AS (length(zeroblob(1e9))))",
		"CREATE TABLE kern_db (id INTEGER PRIMARY KEY, " COLUMNS ", version)",
		"CREATE TABLE kern_db (id, " COLUMNS ")",
		"CREATE TABLE other (a)",
	};
	const struct dir *dir = *state;
	cleanup_records struct record_list list = { 0 };

	for (size_t i = 0; i < COUNT_OF(schemas); i++) {
		unlinkat(dir->fd, "db", 0);
		/* An old SQLite cannot make all of them. */
		if (*cachefile_query(dir, "db", schemas[i]))
			continue;
		read_kernels(dir, "db", &list);
		assert_string_equal(list.damage, "db: dropped the file: its schema is not MIOpen's\n");
	}
}

static void a_perf_record_is_the_same_whatever_its_ids(void **state)
{
	const struct reader_source source = { .kind = FILE_PERF_SQL };
	cleanup_records struct record_list written = { 0 }, list = { 0 };

	for (unsigned i = 0; i < 4; i++)
		record_list_add_tuning(&written, 1, i, "S");
	cachefile_write(*state, "db", FILE_PERF_SQL, &written);
	cachefile_query(*state, "db", "UPDATE config SET id = 100 - id; UPDATE perf_db SET config = 100 - config");
	cachefile_read(*state, "db", source, &list);
	record_list_assert_equal(&list, &written);

	cachefile_query(*state, "db", "DELETE FROM config WHERE id = 99; UPDATE config SET in_h = 'x' WHERE id = 98");
	cachefile_read(*state, "db", source, &list);
	assert_int_equal(list.count, 2);
	assert_string_equal(list.damage, "db: dropped the perf record in row 1: its config is lost\n"
					 "db: dropped the perf record in row 2: its key is malformed\n");

	cachefile_query(*state, "db", "ALTER TABLE config ADD COLUMN more");
	cachefile_read(*state, "db", source, &list);
	assert_string_equal(list.damage, "db: dropped the file: its schema is not MIOpen's\n");
}

static int refuse(void *context, const struct record *record, struct error *err)
{
	(void)record;
	++*(int *)context;
	return error_set(err, ENOSPC, "full");
}

static void a_failure_is_not_taken_for_damage(void **state)
{
	const struct dir *dir = *state;
	struct error err;
	int calls = 0;
	const struct reader_visitor visitor = { .record = refuse, .context = &calls };

	make(dir, TABLE INSERT(3, 10));
	cleanup_close int fd = cachefile_open(dir, "db");
	struct reader_source source = { .kind = FILE_KERNELS, .dir = dir, .path = "db", .fd = fd };
	assert_int_equal(reader_visit(&source, &visitor, NULL, &err), -1);
	assert_int_equal(err.code, ENOSPC);
	assert_int_equal(calls, 1);
	unit_write_file(dir, "db-wal", "so it must be copied");
	source.scratch = &DIR_CLOSED;
	assert_int_equal(reader_visit(&source, &visitor, NULL, &err), -1);
	assert_int_equal(err.code, EBADF);

	sqlite3 *db = cachefile_connect(dir, "locked");
	cachefile_execute(db, TABLE "BEGIN EXCLUSIVE");
	cleanup_close int locked = source.fd = cachefile_open(dir, source.path = "locked");
	source.access = READER_ORDINARY;
	assert_int_equal(reader_visit(&source, &visitor, NULL, &err), -1);
	assert_int_equal(err.code, EAGAIN);
	sqlite3_close(db);
}

static void kernels_that_we_gave_are_read_only_from_a_users_file(void **state)
{
	cleanup_records struct record_list list = { 0 };

	make(*state,
	     TABLE INSERT(30, 3000) "UPDATE kern_db SET id = id - 100; UPDATE kern_db SET id = id + 80; VACUUM");
	cachefile_read(*state, "db", (struct reader_source){ .kind = FILE_KERNELS, .access = READER_ORDINARY }, &list);
	assert_int_equal(list.count, 10);
	read_kernels(*state, "db", &list);
	assert_string_equal(list.damage, "");
	assert_int_equal(list.count, 30);
	spoil_page(*state, "k15-");
	read_kernels(*state, "db", &list);
	assert_string_equal(list.damage, "db: dropped what precedes row -4 of kern_db: it is corrupt\n");
	assert_int_equal(list.count, 29);
}

static void a_name_is_no_uri_and_journals_lie_beside_a_links_target(void **state)
{
	const struct dir *dir = *state;
	cleanup_records struct record_list list = { 0 };
	sqlite3 *db = cachefile_connect(dir, "a%41?b#c");

	cachefile_execute(db, "PRAGMA journal_mode = WAL;" TABLE INSERT(3, 10));
	assert_int_equal(symlinkat("a%41?b#c", dir->fd, "link"), 0);
	read_kernels(dir, "link", &list);
	assert_int_equal(list.count, 3);
	sqlite3_close(db);
	read_kernels(dir, "link", &list);
	assert_int_equal(list.count, 3);
	assert_int_equal(count_files(dir), 2);
}

static void a_file_that_a_journal_names_is_not_deleted(void **state)
{
	const struct dir *dir = *state;
	cleanup_records struct record_list list = { 0 };
	sqlite3 *db = cachefile_connect(dir, "live");
	char victim[PATH_MAX];
	uint8_t end[16] = "........\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
	uint32_t sum = 0;

	cachefile_execute(db, TABLE INSERT(3, 10) "BEGIN; DELETE FROM kern_db");
	cachefile_copy(dir, "live", "db");
	cachefile_copy(dir, "live-journal", "db-journal");
	sqlite3_close(db);
	unit_write_file(dir, "victim", "precious");
	text_format(victim, sizeof victim, "%s/victim", dir->path);
	for (const char *at = victim; *at; at++)
		sum += (uint32_t)*at;
	put_be32(end, (uint32_t)strlen(victim));
	put_be32(end + 4, sum);
	cleanup_close int fd = openat(dir->fd, "db-journal", O_WRONLY | O_APPEND);
	assert_int_equal(write(fd, victim, strlen(victim)), strlen(victim));
	assert_int_equal(write(fd, end, sizeof end), sizeof end);

	read_kernels(dir, "db", &list);
	assert_int_equal(list.count, 3);
	assert_int_equal(faccessat(dir->fd, "victim", F_OK, 0), 0);
}

static void a_journal_that_is_a_fifo_is_not_opened(void **state)
{
	const struct dir *dir = *state;
	cleanup_records struct record_list list = { 0 };

	make(dir, TABLE INSERT(3, 10));
	assert_int_equal(mkfifoat(dir->fd, "db-journal", 0600), 0);
	cachefile_read(dir, "db", (struct reader_source){ .kind = FILE_KERNELS, .access = READER_ORDINARY }, &list);
	assert_string_equal(list.damage, "db: dropped the file: its journal is not a regular file\n");
}

static int stop_at_record(void *context, const struct record *record, struct error *err)
{
	(void)context, (void)record, (void)err;
	return raise(SIGSTOP);
}

static pid_t start_stopping_reader(const struct dir *dir)
{
	const pid_t child = fork();
	struct error err;

	if (child)
		return child;
	const struct reader_source source = { .kind = FILE_KERNELS,
					      .dir = dir,
					      .path = "db",
					      .fd = cachefile_open(dir, "db"),
					      .access = READER_IN_TURNS };
	_exit(reader_visit(&source, &(struct reader_visitor){ .record = stop_at_record }, NULL, &err) < 0);
}

static void a_stopped_reader_dies_and_lets_the_writer_in(void **state)
{
	int status;

	make(*state, TABLE INSERT(3, 10));
	const pid_t child = start_stopping_reader(*state);
	sqlite3 *db = cachefile_connect(*state, "db");

	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	sqlite3_busy_timeout(db, 20000);
	const int written = sqlite3_exec(db, INSERT(1, 10), NULL, NULL, NULL);

	/* A stopped process takes this only when it goes on, so it tells whether the watchdog came first. */
	if (WIFSTOPPED(status) && kill(child, SIGTERM) == 0 && kill(child, SIGCONT) == 0)
		assert_int_equal(waitpid(child, &status, 0), child);
	sqlite3_close(db);
	assert_int_equal(written, SQLITE_OK);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static int dawdle(void *count, const struct record *record, struct error *err)
{
	(void)record, (void)err;
	clock_sleep(10);
	return ++*(int *)count;
}

static void a_reading_in_turns_may_outlast_a_watchdog(void **state)
{
	struct error err;
	int count = 0;

	make(*state, TABLE INSERT(120, 10));
	cleanup_close int fd = cachefile_open(*state, "db");
	const struct reader_source source = {
		.kind = FILE_KERNELS, .dir = *state, .path = "db", .fd = fd, .access = READER_IN_TURNS
	};

	assert_int_equal(
		reader_visit(&source, &(struct reader_visitor){ .record = dawdle, .context = &count }, NULL, &err), 0);
	assert_int_equal(count, 120);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_dir(a_database_without_tables_is_no_damage),
		test_in_dir(a_live_database_is_read_with_its_wal_and_not_disturbed),
		test_in_dir(a_hot_journal_is_rolled_back_on_a_copy),
		test_in_dir(older_rows_are_not_even_read),
		test_in_dir(a_corrupt_page_costs_only_its_rows),
		test_in_dir(a_broken_chain_costs_only_its_row),
		test_in_dir(a_truncated_database_gives_its_whole_pages),
		test_in_dir(a_malformed_row_is_named),
		test_in_dir(an_oversized_kernel_or_file_is_refused),
		test_in_dir(only_a_real_table_with_the_known_columns_is_read),
		test_in_dir(a_perf_record_is_the_same_whatever_its_ids),
		test_in_dir(a_failure_is_not_taken_for_damage),
		test_in_dir(kernels_that_we_gave_are_read_only_from_a_users_file),
		test_in_dir(a_name_is_no_uri_and_journals_lie_beside_a_links_target),
		test_in_dir(a_file_that_a_journal_names_is_not_deleted),
		test_in_dir(a_journal_that_is_a_fifo_is_not_opened),
		test_in_dir(a_stopped_reader_dies_and_lets_the_writer_in),
		test_in_dir(a_reading_in_turns_may_outlast_a_watchdog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
