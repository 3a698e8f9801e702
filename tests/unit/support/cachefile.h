/* Makes, reads and inspects MIOpen's files, through our code and through real SQLite. Any failure fails the test. */
#pragma once
#include <sqlite3.h>

#include "miopen/reader.h"
#include "miopen/writer.h"
#include "unit.h"

/* Owns the bytes of its records. Starts as all zeroes. */
struct record_list {
	struct record *items;
	size_t count, capacity;
	char damage[4096]; /* the reader's lines, each with a newline */
	int64_t last_row;
};

#define cleanup_records cleanup(record_list_free)

/* A string literal, with the NULs in it. */
#define LITERAL(text) ((struct bytes){ (const uint8_t *)(text), sizeof(text) - 1 })

void record_list_add(struct record_list *list, struct bytes key, struct bytes value);

/* Adds a sound, uncompressed kernel of these sizes. Keys ascend with `number`, and have at least 16 bytes. */
void record_list_add_kernel(struct record_list *list, unsigned number, size_t key_size, size_t code_size);

/* Adds a record of that index in perfdb_schemas. Keys ascend with `problem`, and then with `solver`. */
void record_list_add_tuning(struct record_list *list, size_t schema, unsigned problem, const char *solver);

/* Adds each kernel under its other key, where the list lacks that. A twin that is there must have the same code. */
void record_list_add_twins(struct record_list *list);

void record_list_sort(struct record_list *list);
void record_list_assert_equal(const struct record_list *a, const struct record_list *b);
void record_list_free(struct record_list *list);

/* The next of a repeatable series of numbers, below `limit`. */
uint32_t cachefile_random(uint64_t *seed, uint32_t limit);

/* Replaces the file. */
void cachefile_write(const struct dir *dir, const char *name, enum file_kind kind, const struct record_list *list);

/* Replaces `list` with the sorted records of a file and the journals beside it. It sets the
 * source's `dir`, `path` and `fd`. */
void cachefile_read(const struct dir *dir, const char *name, struct reader_source source, struct record_list *list);

/* For reading and writing; it is made if it is missing. */
int cachefile_open(const struct dir *dir, const char *name);
uint64_t cachefile_size(const struct dir *dir, const char *name);
void cachefile_copy(const struct dir *dir, const char *from, const char *to);

sqlite3 *cachefile_connect(const struct dir *dir, const char *name);
void cachefile_execute(sqlite3 *db, const char *sql);

/* Runs statements on a connection of their own. Gives the first value that they yield, or the error's message, until
 * the next call. */
const char *cachefile_query(const struct dir *dir, const char *name, const char *sql);
