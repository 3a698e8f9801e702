/* Reads the rows of perf_db, each with its row of config. */
#include <inttypes.h>

#include "miopen/perfdb.h"
#include "miopen/sqlscan.h"
#include "util/text.h"

struct perf_reader {
	struct sqlscan scan;
	const struct perf_schema *schema;
	struct sqlscan_table config, perf; /* `perf` has its columns of the key, then `config`, then `params` */
	sqlite3_stmt *find_config;
	struct buffer key;
};

static int try_schema(struct perf_reader *reader, const struct perf_schema *schema)
{
	reader->schema = schema;
	reader->config = (struct sqlscan_table){ .name = "config" };
	reader->perf = (struct sqlscan_table){ .name = "perf_db" };
	for (size_t i = 0; i < schema->count; i++) {
		struct sqlscan_table *table = i < schema->config_count ? &reader->config : &reader->perf;

		table->columns[table->count++] = schema->columns[i].name;
	}
	reader->perf.columns[reader->perf.count++] = "config";
	reader->perf.columns[reader->perf.count++] = "params";
	const enum lookup found = sqlscan_find_table(&reader->scan, &reader->config);
	return found != LOOKUP_FOUND ? found : sqlscan_find_table(&reader->scan, &reader->perf);
}

/* Returns 1; 0 if the value cannot be part of a key; or -1. */
static int add_word(struct perf_reader *reader, const struct perf_column *column, sqlite3_stmt *row, int position)
{
	struct buffer *key = &reader->key;
	struct bytes value;
	char number[24];

	if (column->is_number) {
		if (sqlite3_column_type(row, position) != SQLITE_INTEGER)
			return 0;
		text_format(number, sizeof number, "%lld", sqlite3_column_int64(row, position));
		value = bytes_of(number);
	} else if (!sqlscan_bytes(row, position, SQLITE_TEXT, &value) || value.size > RECORD_MAX_KEY ||
		   (value.size && memchr(value.data, '\0', value.size))) {
		return 0;
	}
	if ((key->size && buffer_append(key, "", 1) < 0) ||
	    buffer_append(key, column->name, strlen(column->name)) < 0 || buffer_append(key, "=", 1) < 0 ||
	    buffer_append(key, value.data, value.size) < 0)
		return reading_fail(reader->scan.reading, ENOMEM);
	return 1;
}

static int make_key(struct perf_reader *reader, sqlite3_stmt *row)
{
	const struct perf_schema *schema = reader->schema;
	int result = 1;

	reader->key.size = 0;
	for (size_t i = 0; result > 0 && i < schema->config_count; i++)
		result = add_word(reader, &schema->columns[i], reader->find_config, (int)i);
	for (size_t i = schema->config_count; result > 0 && i < schema->count; i++)
		result = add_word(reader, &schema->columns[i], row, (int)(i - schema->config_count));
	return result;
}

static int drop_row(struct perf_reader *reader, int64_t id, const char *why)
{
	reading_damage(reader->scan.reading, "dropped the perf record in row %" PRId64 ": %s", id, why);
	return 0;
}

static int visit_row(void *context, sqlite3_stmt *row, int64_t id)
{
	struct perf_reader *reader = context;
	struct reading *reading = reader->scan.reading;
	const int config = (int)reader->perf.count - 2, params = config + 1;
	struct record record;
	struct perf_key key;

	if (sqlite3_column_type(row, config) != SQLITE_INTEGER ||
	    !sqlscan_bytes(row, params, SQLITE_TEXT, &record.value))
		return drop_row(reader, id, "a column has the wrong type");
	const int status = sqlscan_seek(&reader->scan, reader->find_config, sqlite3_column_int64(row, config));
	if (status != SQLITE_ROW)
		return sqlscan_check(&reader->scan, status) < 0 ? -1 : drop_row(reader, id, "its config is lost");
	const int made = make_key(reader, row);
	if (made <= 0)
		return made < 0 ? -1 : drop_row(reader, id, "its key is malformed");
	record.key = buffer_bytes(&reader->key);
	const char *fault = perfdb_fault(&record, &key);
	if (fault)
		return drop_row(reader, id, fault);
	const enum key_state state = reading_add_key(reading, record.key);
	return state != KEY_NEW ? state : reading_give(reading, &record);
}

static int read_tables(struct perf_reader *reader)
{
	int result = 0;

	for (size_t i = 0; !result && i < PERFDB_SCHEMAS; i++)
		result = try_schema(reader, &perfdb_schemas[i]);
	if (result <= 0)
		return result < 0 ? -1 : reading_stop(reader->scan.reading, "its schema is not MIOpen's");
	/* No value here is anywhere near the size of a kernel, and a config is read again for each of its solvers. */
	sqlite3_limit(reader->scan.db, SQLITE_LIMIT_LENGTH, RECORD_MAX_LINE);
	if ((result = sqlscan_select(&reader->scan, &reader->config, "= ?", &reader->find_config)) != SQLSCAN_READY)
		return result;
	return sqlscan_rows(&reader->scan, &reader->perf, 0, visit_row, reader);
}

int reader_perf(struct reading *reading)
{
	struct perf_reader reader = { 0 };
	int result = sqlscan_open(&reader.scan, reading);

	if (result == SQLSCAN_READY)
		result = read_tables(&reader);
	sqlscan_close(&reader.scan);
	buffer_free(&reader.key);
	return result;
}
