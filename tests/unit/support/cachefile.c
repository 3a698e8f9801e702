#include "cachefile.h"

#include <md5.h>

#include "miopen/kernel.h"
#include "miopen/perfdb.h"
#include "util/text.h"

void record_list_add(struct record_list *list, struct bytes key, struct bytes value)
{
	struct record *record = array_add(list);
	struct buffer both = { 0 };

	assert_non_null(record);
	assert_int_equal(buffer_reserve(&both, key.size + value.size), 0);
	buffer_append(&both, key.data, key.size);
	buffer_append(&both, value.data, value.size);
	*record = (struct record){ { both.data, key.size }, { both.data + key.size, value.size } };
}

void record_list_add_kernel(struct record_list *list, unsigned number, size_t key_size, size_t code_size)
{
	cleanup_free uint8_t *key = malloc(key_size), *value = calloc(1, KERNEL_VALUE_HEAD + code_size);
	char hash[MD5_DIGEST_STRING_LENGTH];
	uint64_t seed = number;

	assert_true(key && value && key_size >= 16);
	memset(key, 'a' + number % 26, key_size);
	text_format((char *)key, key_size, "k%08u.cl.o", number);
	for (size_t i = 0; i < code_size; i++)
		value[KERNEL_VALUE_HEAD + i] = (uint8_t)cachefile_random(&seed, 256);
	memcpy(value + 8, MD5Data(value + KERNEL_VALUE_HEAD, code_size, hash), KERNEL_HASH_SIZE);
	record_list_add(list, (struct bytes){ key, key_size }, (struct bytes){ value, KERNEL_VALUE_HEAD + code_size });
}

void record_list_add_tuning(struct record_list *list, size_t schema, unsigned problem, const char *solver)
{
	const struct perf_schema *columns = &perfdb_schemas[schema];
	cleanup(buffer_free) struct buffer key = { 0 };
	char word[256];

	for (size_t i = 0; i < columns->count; i++) {
		text_format(word, sizeof word, "%s=", columns->columns[i].name);
		if (columns->columns[i].is_number)
			text_append(word, sizeof word, "%u", 100000 + problem);
		else
			text_append(word, sizeof word, "%s", i == columns->config_count ? solver : "W");
		assert_int_equal(buffer_append(&key, word, strlen(word) + (i + 1 < columns->count)), 0);
	}
	text_format(word, sizeof word, "%u,16,'%s'", problem, solver);
	record_list_add(list, buffer_bytes(&key), bytes_of(word));
}

static int compare_records(const void *a, const void *b)
{
	return bytes_compare(((const struct record *)a)->key, ((const struct record *)b)->key);
}

void record_list_sort(struct record_list *list)
{
	array_sort(list, compare_records);
}

void record_list_add_twins(struct record_list *list)
{
	cleanup(buffer_free) struct buffer other = { 0 };
	const size_t count = list->count;

	for (size_t i = 0; i < count; i++) {
		if (kernel_other_key(list->items[i].key, &other) == KERNEL_UNIQUE)
			continue;
		const struct record wanted = { buffer_bytes(&other), list->items[i].value };
		const struct record *twin = bsearch(&wanted, list->items, count, sizeof wanted, compare_records);

		if (twin)
			assert_true(bytes_equal(twin->value, wanted.value));
		else
			record_list_add(list, wanted.key, wanted.value);
	}
	record_list_sort(list);
}

void record_list_assert_equal(const struct record_list *a, const struct record_list *b)
{
	assert_int_equal(a->count, b->count);
	for (size_t i = 0; i < a->count; i++)
		if (!bytes_equal(a->items[i].key, b->items[i].key) ||
		    !bytes_equal(a->items[i].value, b->items[i].value))
			fail_msg("record %zu differs", i);
}

void record_list_free(struct record_list *list)
{
	array_for_each(record, list)
		free((void *)record->key.data);
	free(list->items);
	*list = (struct record_list){ 0 };
}

uint32_t cachefile_random(uint64_t *seed, uint32_t limit)
{
	*seed = *seed * 6364136223846793005u + 1442695040888963407u;
	return (uint32_t)(*seed >> 33) % limit;
}

int cachefile_open(const struct dir *dir, const char *name)
{
	const int fd = openat(dir->fd, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	assert_true(fd >= 0);
	return fd;
}

uint64_t cachefile_size(const struct dir *dir, const char *name)
{
	struct stat status;

	assert_int_equal(fstatat(dir->fd, name, &status, 0), 0);
	return (uint64_t)status.st_size;
}

void cachefile_copy(const struct dir *dir, const char *from, const char *to)
{
	unlinkat(dir->fd, to, 0);
	cleanup_close int from_fd = cachefile_open(dir, from), to_fd = cachefile_open(dir, to);
	assert_int_equal(fs_copy(to_fd, from_fd), 0);
}

void cachefile_write(const struct dir *dir, const char *name, enum file_kind kind, const struct record_list *list)
{
	struct error err;

	unlinkat(dir->fd, name, 0);
	cleanup_close int fd = cachefile_open(dir, name);
	cleanup(writer_free) struct writer *writer = writer_open(fd, kind, dir, &err);
	assert_non_null(writer);
	array_for_each(record, list)
		if (writer_add(writer, record, &err) < 0)
			fail_msg("%s", err.text);
	if (writer_finish(writer, &err) < 0)
		fail_msg("%s", err.text);
}

static int keep_record(void *context, const struct record *record, struct error *err)
{
	(void)err;
	record_list_add(context, record->key, record->value);
	return 0;
}

static void keep_damage(void *context, const char *text)
{
	struct record_list *list = context;

	text_append(list->damage, sizeof list->damage, "%s\n", text);
}

void cachefile_read(const struct dir *dir, const char *name, struct reader_source source, struct record_list *list)
{
	cleanup_close int fd = source.fd = openat(dir->fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct error err;

	source.dir = dir;
	source.path = name;
	record_list_free(list);
	if (reader_visit(&source, &(struct reader_visitor){ keep_record, keep_damage, list }, &list->last_row, &err) <
	    0)
		fail_msg("%s", err.text);
	record_list_sort(list);
}

sqlite3 *cachefile_connect(const struct dir *dir, const char *name)
{
	char path[PATH_MAX];
	sqlite3 *db;

	text_format(path, sizeof path, "%s/%s", dir->path, name);
	assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
	sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
	return db;
}

void cachefile_execute(sqlite3 *db, const char *sql)
{
	if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
		fail_msg("%s: %s", sql, sqlite3_errmsg(db));
}

enum {
	ANSWER_SIZE = 2048
};

static int keep_answer(void *answer, int count, char **values, char **names)
{
	(void)names;
	if (count && values[0] && !*(char *)answer)
		text_copy(answer, ANSWER_SIZE, values[0]);
	return 0;
}

const char *cachefile_query(const struct dir *dir, const char *name, const char *sql)
{
	static char answer[ANSWER_SIZE];
	sqlite3 *db = cachefile_connect(dir, name);

	answer[0] = '\0';
	if (sqlite3_exec(db, sql, keep_answer, answer, NULL) != SQLITE_OK)
		text_copy(answer, sizeof answer, sqlite3_errmsg(db));
	sqlite3_close(db);
	return answer;
}
