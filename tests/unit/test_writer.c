#include "miopen/kernel.h"
#include "miopen/perfdb.h"
#include "support/cachefile.h"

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
	cachefile_write(dir, "file", FILE_KERNELS, list);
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

static void sqlite_can_add_to_a_kernel_database(void **state)
{
	cleanup_records struct record_list list = { 0 };

	for (unsigned i = 0; i < 100; i++)
		record_list_add_kernel(&list, i, 1000, 7000);
	cachefile_write(*state, "file", FILE_KERNELS, &list);
	assert_string_equal(cachefile_query(*state, "file", "PRAGMA journal_mode"), "delete");
	assert_string_equal(cachefile_query(*state, "file", INSERT "; SELECT max(id) FROM kern_db"), "101");
}

static void half_of_a_kernel_database_is_still_of_use(void **state)
{
	cleanup_records struct record_list list = { 0 };

	for (unsigned i = 0; i < 100; i++)
		record_list_add_kernel(&list, i, 1000, 7000);
	cachefile_write(*state, "file", FILE_KERNELS, &list);
	cleanup_close int fd = cachefile_open(*state, "file");
	assert_int_equal(ftruncate(fd, (off_t)cachefile_size(*state, "file") / 2), 0);
	cachefile_read(*state, "file", (struct reader_source){ .kind = FILE_KERNELS }, &list);
	assert_in_range(list.count, 40, 50);
}

static void perf_databases_of_each_schema_come_back(void **state)
{
	for (size_t schema = 0; schema < PERFDB_SCHEMAS; schema++) {
		cleanup_records struct record_list list = { 0 };

		cachefile_write(*state, "file", FILE_PERF_SQL, &list);
		assert_int_equal(cachefile_size(*state, "file"), 0);
		for (unsigned problem = 0; problem < 200; problem++) {
			record_list_add_tuning(&list, schema, problem, "A'); DROP TABLE config; --");
			record_list_add_tuning(&list, schema, problem, "B<2>");
		}
		cachefile_write(*state, "file", FILE_PERF_SQL, &list);
		assert_reads_back(*state, FILE_PERF_SQL, &list);
		assert_string_equal(cachefile_query(*state, "file", "PRAGMA integrity_check"), "ok");
		assert_string_equal(cachefile_query(*state, "file", "SELECT count(*) FROM config"), "200");
		assert_string_equal(cachefile_query(*state, "file", "PRAGMA journal_mode"), "delete");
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
	cachefile_write(dir, "file", FILE_PERF_TEXT, &list);
	assert_int_equal(fs_read_file(dir->fd, "file", 100, &text), 0);
	assert_string_equal((const char *)text.data, "p=A:1,2;B:K<a: b>\npx=A:\n");
	assert_reads_back(dir, FILE_PERF_TEXT, &list);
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
		cleanup(writer_free) struct writer *writer = writer_open(fd, kind, *state, &err);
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
	cleanup_close int fd = cachefile_open(*state, "file");
	cleanup_close int unwritable = openat(((struct dir *)*state)->fd, "file", O_RDONLY);
	cleanup_records struct record_list list = { 0 };
	cleanup(names_free) struct names left = { 0 };
	struct error err;
	cleanup(writer_free) struct writer *writer = writer_open(fd, FILE_KERNELS, *state, &err);

	record_list_add_kernel(&list, 0, 20, 2 << 20);
	assert_int_equal(writer_add(writer, list.items, &err), 0);
	assert_int_equal(dir_list(*state, &left, &err), 0);
	assert_int_equal(left.count, 1);
	assert_int_equal(dup2(unwritable, fd), fd);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(writer_finish(writer, &err), -1);
		assert_int_equal(err.code, EBADF);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_dir(kernels_of_random_sizes_are_found_by_sqlite),
		test_in_dir(sqlite_can_add_to_a_kernel_database),
		test_in_dir(half_of_a_kernel_database_is_still_of_use),
		test_in_dir(perf_databases_of_each_schema_come_back),
		test_in_dir(the_solvers_of_a_problem_share_a_line),
		test_in_dir(a_refused_record_leaves_the_writer_usable),
		test_in_dir(a_failed_write_is_never_finished),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
