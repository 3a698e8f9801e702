/* Reads the rows of kern_db. */
#include <inttypes.h>

#include "miopen/kernel.h"
#include "miopen/kinds.h"
#include "miopen/sqlscan.h"

enum {
	NAME,
	ARGUMENTS,
	BLOB,
	HASH,
	UNCOMPRESSED_SIZE,
	COLUMNS
};

static const struct sqlscan_table table = { .name = "kern_db",
					    .columns = { "kernel_name", "kernel_args", "kernel_blob", "kernel_hash",
							 "uncompressed_size" },
					    .count = COLUMNS };

struct kernel_reader {
	struct reading *reading;
	struct buffer storage;
};

static const char *read_row(sqlite3_stmt *row, struct kernel *kernel)
{
	if (!sqlscan_bytes(row, NAME, SQLITE_TEXT, &kernel->name) ||
	    !sqlscan_bytes(row, ARGUMENTS, SQLITE_TEXT, &kernel->arguments) ||
	    !sqlscan_bytes(row, BLOB, SQLITE_BLOB, &kernel->blob) ||
	    !sqlscan_bytes(row, HASH, SQLITE_TEXT, &kernel->hash) ||
	    sqlite3_column_type(row, UNCOMPRESSED_SIZE) != SQLITE_INTEGER)
		return "a column has the wrong type";
	kernel->uncompressed_size = (uint64_t)sqlite3_column_int64(row, UNCOMPRESSED_SIZE);
	return kernel_fault(kernel);
}

static int visit_row(void *context, sqlite3_stmt *row, int64_t id)
{
	struct kernel_reader *reader = context;
	struct kernel kernel = { 0 };
	const char *fault = read_row(row, &kernel);
	struct record record;
	char name[128];

	if (fault) {
		record_describe(reader->reading->source->kind, kernel.name, name, sizeof name);
		reading_damage(reader->reading, "dropped the kernel \"%s\" in row %" PRId64 ": %s", name, id, fault);
		return 0;
	}
	if (kernel_to_record(&kernel, &reader->storage, &record) < 0)
		return reading_fail(reader->reading, ENOMEM);
	return reading_give_once(reader->reading, &record);
}

int reader_kernels(struct reading *reading)
{
	cleanup(sqlscan_close) struct sqlscan scan;
	struct kernel_reader reader = { .reading = reading };
	const enum sqlscan_state state = sqlscan_open(&scan, reading);

	if (state != SQLSCAN_READY)
		return state == SQLSCAN_FAILED ? -1 : 0;

	const enum lookup found = sqlscan_find_table(&scan, &table);

	if (found != LOOKUP_FOUND)
		return found == LOOKUP_FAILED ? -1 : reading_stop(reading, "its schema is not MIOpen's");

	int result = sqlscan_rows(&scan, &table, reading->source->known, visit_row, &reader);
	if (result == 0 && !reading->stopped && reading->source->access == READER_UNTOUCHED)
		result = sqlscan_given_rows(&scan, &table, visit_row, &reader);
	if (scan.last_id > reading->last_row)
		reading->last_row = scan.last_id;
	buffer_free(&reader.storage);
	return result;
}
