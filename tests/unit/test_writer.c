#include "miopen/btree.h"
#include "miopen/dbfile.h"
#include "miopen/kernel.h"
#include "miopen/perfdb.h"
#include "miopen/textdb.h"
#include "support/cachefile.h"
#include "util/text.h"

#define ITEM "Gemm:1.5,0,miopenConvolutionFwdAlgoGEMM"
#define INSERT "INSERT OR REPLACE INTO kern_db VALUES (NULL, 'new.o', ' -O3', x'00', 'hash', 0)"

static void assert_reads_back(const struct dir *dir, enum file_kind kind, const struct record_list *list)
{
	cleanup_records struct record_list again = { 0 };

	cachefile_read(dir, "file", (struct reader_source){ .kind = kind }, &again);
	assert_string_equal(again.damage, "");
	record_list_assert_equal(list, &again);
}

/* Looks every kernel up as MIOpen does, through the index. */
static void assert_sqlite_finds(const struct dir *dir, const struct record_list *list)
{
	sqlite3 *db = cachefile_connect(dir, "file");
	sqlite3_stmt *find;
	struct kernel kernel;

	assert_int_equal(sqlite3_prepare_v2(db,
					    "SELECT id, kernel_blob, kernel_hash, uncompressed_size FROM kern_db "
					    "INDEXED BY idx_kern_db WHERE kernel_name = ? AND kernel_args = ?",
					    -1, &find, NULL),
			 SQLITE_OK);
	for (size_t i = 0; i < list->count; i++) {
		assert_null(kernel_from_record(&list->items[i], &kernel));
		sqlite3_bind_text(find, 1, (const char *)kernel.name.data, (int)kernel.name.size, SQLITE_STATIC);
		sqlite3_bind_text(find, 2, (const char *)kernel.arguments.data, (int)kernel.arguments.size,
				  SQLITE_STATIC);
		assert_int_equal(sqlite3_step(find), SQLITE_ROW);
		assert_int_equal(sqlite3_column_int64(find, 0), i + 1);
		assert_int_equal(sqlite3_column_bytes(find, 1), kernel.blob.size);
		assert_int_equal(memcmp(sqlite3_column_blob(find, 1), kernel.blob.data, kernel.blob.size), 0);
		assert_memory_equal(sqlite3_column_text(find, 2), kernel.hash.data, kernel.hash.size);
		assert_int_equal(sqlite3_column_int64(find, 3), kernel.uncompressed_size);
		sqlite3_reset(find);
	}
	sqlite3_finalize(find);
	sqlite3_close(db);
}

static void assert_kernels_are_sound(const struct dir *dir, const struct record_list *list)
{
	cachefile_write(dir, "file", (struct writer_options){ .kind = FILE_KERNELS }, list);
	assert_string_equal(cachefile_query(dir, "file", "PRAGMA integrity_check"), "ok");
	assert_sqlite_finds(dir, list);
	assert_reads_back(dir, FILE_KERNELS, list);
}

static void kernels_of_random_sizes_are_found_by_sqlite(void **state)
{
	for (uint64_t round = 0, seed = 1; round < 12; round++) {
		cleanup_records struct record_list list = { 0 };
		const unsigned count = (unsigned)(round * round);

		for (unsigned i = 0; i < count; i++) {
			const size_t key_size = 16 + cachefile_random(&seed, 15u << cachefile_random(&seed, 13));

			record_list_add_kernel(&list, i, key_size,
					       1 + cachefile_random(&seed, 1u << cachefile_random(&seed, 19)));
			put_le64((uint8_t *)list.items[i].value.data, ((size_t)1 << i % 31) - i / 31 % 2);
		}
		assert_kernels_are_sound(*state, &list);
	}
}

/* The sizes at which a cell spills, at which it keeps the least of its payload, and at which a chain grows. */
static void kernels_around_each_threshold_are_found_by_sqlite(void **state)
{
	enum {
		OVERFLOW_PAGE = 32768 - 4,
		TABLE_MOST = 32733,
		INDEX_MOST = 8198,
		LEAST = 4087
	};
	static const size_t rows[] = { TABLE_MOST, OVERFLOW_PAGE + LEAST, OVERFLOW_PAGE + TABLE_MOST };
	static const size_t keys[] = { INDEX_MOST, OVERFLOW_PAGE + LEAST, OVERFLOW_PAGE + INDEX_MOST };
	cleanup_records struct record_list list = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		for (size_t less = 0; less < 16; less++) {
			record_list_add_kernel(&list, (unsigned)list.count, 16, rows[i] - 48 - less);
			record_list_add_kernel(&list, (unsigned)list.count, keys[i] - less, 1);
		}
	}
	record_list_add_kernel(&list, (unsigned)list.count, RECORD_MAX_KEY, 3 << 20);
	assert_kernels_are_sound(*state, &list);
}

static void keys_sort_as_the_index_does(void **state)
{
	const struct bytes keys[] = { LITERAL("a\0"), LITERAL("a\0 z"), LITERAL("a\0\xff"), LITERAL("a\1\0"),
				      LITERAL("ab\0 a") };
	cleanup_records struct record_list one = { 0 }, list = { 0 };

	record_list_add_kernel(&one, 0, 16, 10);
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		record_list_add(&list, keys[i], one.items->value);
	assert_kernels_are_sound(*state, &list);
}

static void add_to_schema(struct btree *schema, const char *type, const char *name, uint32_t root, const char *sql)
{
	const struct btree_value row[] = {
		{ BTREE_TEXT, .bytes = bytes_of(type) }, { BTREE_TEXT, .bytes = bytes_of(name) },
		{ BTREE_TEXT, .bytes = bytes_of("t") },	 { BTREE_INTEGER, .integer = root },
		{ BTREE_TEXT, .bytes = bytes_of(sql) },
	};

	assert_int_equal(btree_add(schema, row, COUNT_OF(row)), 0);
}

/* With the smallest pages, few rows make deep trees. Returns the depth of the shallower one. */
static unsigned write_small_pages(const struct dir *dir, unsigned count)
{
	unlinkat(dir->fd, "file", 0);
	cleanup_close int fd = cachefile_open(dir, "file");
	cleanup(pagefile_free) struct pagefile file;
	struct btree table = { .file = &file, .kind = BTREE_TABLE }, index = { .file = &file, .kind = BTREE_INDEX };
	struct btree schema = { .file = &file, .kind = BTREE_SCHEMA };
	const uint32_t table_root = 2, index_root = 3;
	uint64_t seed = count;
	char text[1200];

	pagefile_init(&file, fd, 512, index_root);
	for (unsigned i = 1; i <= count; i++) {
		text_format(text, sizeof text, "%08u%*s", i, (int)cachefile_random(&seed, 1100), "");
		const struct btree_value row[] = { { BTREE_TEXT, .bytes = bytes_of(text) },
						   { BTREE_INTEGER, .integer = i } };
		assert_int_equal(btree_add(&table, row, 1), 0);
		assert_int_equal(btree_add(&index, row, 2), 0);
	}
	assert_int_equal(btree_finish(&table, table_root), 0);
	assert_int_equal(btree_finish(&index, index_root), 0);
	add_to_schema(&schema, "table", "t", table_root, "CREATE TABLE t (a)");
	add_to_schema(&schema, "index", "i", index_root, "CREATE UNIQUE INDEX i ON t (a)");
	assert_int_equal(pagefile_flush(&file), 0);
	uint8_t *first_page = btree_finish_schema(&schema);
	dbfile_make_header(first_page, file.page_size, file.count, 0, false);
	assert_int_equal(pagefile_write(&file, 1, first_page), 0);
	return table.depth < index.depth ? table.depth : index.depth;
}

static void trees_of_every_shape_are_sound(void **state)
{
	unsigned depth = 0;

	for (unsigned count = 0; count < 20000; count += count < 200 ? 1 : count) {
		depth = write_small_pages(*state, count);
		assert_string_equal(cachefile_query(*state, "file", "PRAGMA integrity_check"), "ok");
		assert_int_equal(atoi(cachefile_query(*state, "file", "SELECT count(*) FROM t")), count);
	}
	assert_true(depth >= 4);
}

static void the_page_that_sqlite_locks_is_left_out(void **state)
{
	enum {
		SIZE = 32768,
		LOCKED = DBFILE_LOCK_OFFSET / SIZE + 1
	};
	cleanup_close int fd = cachefile_open(*state, "file");
	cleanup(pagefile_free) struct pagefile file;
	uint8_t byte;

	pagefile_init(&file, fd, SIZE, LOCKED - 2);
	for (int i = 0; i < 2; i++)
		assert_int_equal(pagefile_append(&file, memset(pagefile_take(&file), 1, SIZE)), 0);
	assert_int_equal(pagefile_flush(&file), 0);
	assert_int_equal(file.count, LOCKED + 1);
	for (uint64_t page = LOCKED - 1; page <= LOCKED + 1; page++) {
		assert_int_equal(fs_read_at(fd, &byte, 1, (page - 1) * SIZE), 1);
		assert_int_equal(byte, page != LOCKED);
	}
}

static void sqlite_can_add_to_a_kernel_database(void **state)
{
	cleanup_records struct record_list list = { 0 };

	for (unsigned i = 0; i < 100; i++)
		record_list_add_kernel(&list, i, 1000, 7000);
	cachefile_write(*state, "file", (struct writer_options){ .kind = FILE_KERNELS, .mark = 77 }, &list);
	assert_string_equal(cachefile_query(*state, "file", "PRAGMA journal_mode"), "wal");
	assert_string_equal(cachefile_query(*state, "file", INSERT "; SELECT max(id) FROM kern_db"), "101");
	assert_string_equal(cachefile_query(*state, "file",
					    "INSERT INTO kern_db SELECT NULL, kernel_name, kernel_args || 'x', "
					    "kernel_blob, kernel_hash, 0 FROM kern_db; DELETE FROM kern_db WHERE id % "
					    "3 = 0; PRAGMA integrity_check"),
			    "ok");
	assert_string_equal(cachefile_query(*state, "file", "PRAGMA user_version"), "77");

	cachefile_write(*state, "file", (struct writer_options){ .kind = FILE_KERNELS, .read_only = true }, &list);
	assert_string_equal(cachefile_query(*state, "file", "PRAGMA journal_mode"), "delete");
}

static void half_of_a_kernel_database_is_still_of_use(void **state)
{
	cleanup_records struct record_list list = { 0 };

	for (unsigned i = 0; i < 100; i++)
		record_list_add_kernel(&list, i, 1000, 7000);
	cachefile_write(*state, "file", (struct writer_options){ .kind = FILE_KERNELS }, &list);
	cleanup_close int fd = cachefile_open(*state, "file");
	assert_int_equal(ftruncate(fd, (off_t)cachefile_size(*state, "file") / 2), 0);
	cachefile_read(*state, "file", (struct reader_source){ .kind = FILE_KERNELS }, &list);
	assert_in_range(list.count, 40, 50);
}

static void the_guard_aborts_an_insert_with_its_own_words(void **state)
{
	char guard[WRITER_MAX_GUARD + 2] = "it's strict'); DROP TABLE kern_db; --";
	const struct writer_options options = { .kind = FILE_KERNELS, .guard = guard };
	cleanup_records struct record_list list = { 0 };
	struct error err;

	for (int round = 0; round < 3; round++) {
		if (round == 1)
			memset(guard, '\'', WRITER_MAX_GUARD);
		if (round == 2)
			record_list_add_kernel(&list, 0, 100, 100);
		cachefile_write(*state, "file", options, &list);
		assert_true(list.count || cachefile_size(*state, "file") <= 16 << 10);
		assert_string_equal(cachefile_query(*state, "file", INSERT), guard);
		assert_string_equal(cachefile_query(*state, "file", "PRAGMA integrity_check"), "ok");
		assert_reads_back(*state, FILE_KERNELS, &list);
	}
	guard[WRITER_MAX_GUARD] = 'x';
	assert_null(writer_open(-1, &options, &err));
}

static void perf_databases_of_each_schema_come_back(void **state)
{
	const struct writer_options options = { .kind = FILE_PERF_SQL, .mark = 5 };

	for (size_t schema = 0; schema < PERFDB_SCHEMAS; schema++) {
		cleanup_records struct record_list list = { 0 };

		cachefile_write(*state, "file", options, &list);
		assert_int_equal(cachefile_size(*state, "file"), 0);
		for (unsigned problem = 0; problem < 200; problem++) {
			record_list_add_tuning(&list, schema, problem, "A'); DROP TABLE config; --");
			record_list_add_tuning(&list, schema, problem, "B<2>");
		}
		cachefile_write(*state, "file", options, &list);
		assert_reads_back(*state, FILE_PERF_SQL, &list);
		assert_string_equal(cachefile_query(*state, "file", "PRAGMA integrity_check"), "ok");
		assert_string_equal(cachefile_query(*state, "file", "SELECT count(*) FROM config"), "200");
		assert_string_equal(cachefile_query(*state, "file", "PRAGMA journal_mode"), "wal");
		assert_string_equal(cachefile_query(*state, "file", "PRAGMA user_version"), "5");
	}
}

static void the_solvers_of_a_problem_share_a_line(void **state)
{
	const struct dir *dir = *state;
	cleanup_records struct record_list list = { 0 };
	cleanup(buffer_free) struct buffer text = { 0 };

	record_list_add(&list, LITERAL("p\0A"), LITERAL("1,2"));
	record_list_add(&list, LITERAL("p\0B"), LITERAL("K<a: b>"));
	record_list_add(&list, LITERAL("px\0A"), LITERAL(""));
	cachefile_write(dir, "file", (struct writer_options){ .kind = FILE_PERF_TEXT }, &list);
	assert_int_equal(fs_read_file(dir->fd, "file", 100, &text), 0);
	assert_string_equal((const char *)text.data, "p=A:1,2;B:K<a: b>\npx=A:\n");
	assert_reads_back(dir, FILE_PERF_TEXT, &list);
}

static void no_padded_line_shares_a_page_that_it_leaves(void **state)
{
	const struct dir *dir = *state;
	cleanup_records struct record_list list = { 0 };
	cleanup(buffer_free) struct buffer text = { 0 };
	char key[3 * WRITER_TEXT_PAGE];
	uint64_t seed = 2;

	for (unsigned i = 0; i < 2000; i++) {
		const unsigned width = i < 100 ? WRITER_TEXT_PAGE - i : cachefile_random(&seed, i % 50 ? 700 : 12000);

		text_format(key, sizeof key, "%05u%0*u", i, (int)width, 0);
		record_list_add(&list, bytes_of(key), LITERAL(ITEM));
	}
	cachefile_write(dir, "file", (struct writer_options){ .kind = FILE_FIND, .padded = true }, &list);
	assert_reads_back(dir, FILE_FIND, &list);
	assert_int_equal(fs_read_file(dir->fd, "file", 16 << 20, &text), 0);

	struct bytes rest = buffer_bytes(&text), line;
	for (size_t free_from = 0; textdb_cut(&rest, '\n', &line);) {
		const size_t start = (size_t)(line.data - text.data), end = start + line.size;

		assert_true(!line.size || start >= free_from);
		if (start / WRITER_TEXT_PAGE != end / WRITER_TEXT_PAGE) {
			assert_int_equal(start % WRITER_TEXT_PAGE, 0);
			free_from = (end / WRITER_TEXT_PAGE + 1) * WRITER_TEXT_PAGE;
		}
	}
}

static void a_refused_record_leaves_the_writer_usable(void **state)
{
	for (enum file_kind kind = FILE_KERNELS; kind < FILE_KINDS; kind++) {
		cleanup_records struct record_list list = { 0 };
		struct error err;

		for (unsigned i = 0; i < 2; i++) {
			if (kind == FILE_KERNELS)
				record_list_add_kernel(&list, i, 20, 20);
			else if (kind == FILE_PERF_SQL)
				record_list_add_tuning(&list, 0, i, "A");
			else
				record_list_add(&list,
						(struct bytes){ (const uint8_t *)(i ? "b\0S" : "a\0S"),
								kind == FILE_FIND ? 1 : 3 },
						LITERAL(ITEM));
		}
		cleanup_close int fd = cachefile_open(*state, "file");
		assert_int_equal(ftruncate(fd, 0), 0);
		cleanup(writer_free) struct writer *writer =
			writer_open(fd, &(struct writer_options){ kind, .scratch = *state }, &err);
		assert_int_equal(writer_add(writer, &list.items[0], &err), 0);
		assert_int_equal(writer_add(writer, &list.items[0], &err), -1);
		assert_contains(err.text, "out of order");
		assert_int_equal(writer_add(writer, &(struct record){ list.items[1].key, LITERAL("a\nb") }, &err), -1);
		assert_int_equal(err.code, EBADMSG);
		assert_int_equal(writer_add(writer, &list.items[1], &err), 0);
		assert_int_equal(writer_finish(writer, &err), 0);
		assert_reads_back(*state, kind, &list);
	}
}

static void a_failed_write_is_never_finished(void **state)
{
	cleanup_close int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	cleanup_records struct record_list list = { 0 };
	struct error err;
	cleanup(writer_free) struct writer *writer =
		writer_open(fd, &(struct writer_options){ .kind = FILE_KERNELS }, &err);

	(void)state;
	record_list_add_kernel(&list, 0, 20, 2 << 20);
	assert_int_equal(writer_add(writer, list.items, &err), -1);
	assert_int_equal(err.code, ENOSPC);
	assert_int_equal(writer_finish(writer, &err), -1);
	assert_int_equal(err.code, ENOSPC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_dir(kernels_of_random_sizes_are_found_by_sqlite),
		test_in_dir(kernels_around_each_threshold_are_found_by_sqlite),
		test_in_dir(keys_sort_as_the_index_does),
		test_in_dir(trees_of_every_shape_are_sound),
		test_in_dir(the_page_that_sqlite_locks_is_left_out),
		test_in_dir(sqlite_can_add_to_a_kernel_database),
		test_in_dir(half_of_a_kernel_database_is_still_of_use),
		test_in_dir(the_guard_aborts_an_insert_with_its_own_words),
		test_in_dir(perf_databases_of_each_schema_come_back),
		test_in_dir(the_solvers_of_a_problem_share_a_line),
		test_in_dir(no_padded_line_shares_a_page_that_it_leaves),
		test_in_dir(a_refused_record_leaves_the_writer_usable),
		cmocka_unit_test(a_failed_write_is_never_finished),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
