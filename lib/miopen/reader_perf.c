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

static enum lookup try_schema(struct perf_reader *reader, const struct perf_schema *schema)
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

static enum verdict add_word(struct perf_reader *reader, const struct perf_column *column, sqlite3_stmt *row,
			     int position)
{
	struct buffer *key = &reader->key;
	struct bytes value;
	char number[24];

	if (column->is_number) {
		if (sqlite3_column_type(row, position) != SQLITE_INTEGER)
			return VERDICT_UNSOUND;
		text_format(number, sizeof number, "%lld", sqlite3_column_int64(row, position));
		value = bytes_of(number);
	} else if (!sqlscan_bytes(row, position, SQLITE_TEXT, &value) || value.size > RECORD_MAX_KEY ||
		   (value.size && memchr(value.data, '\0', value.size))) {
		return VERDICT_UNSOUND;
	}
	if ((key->size && buffer_append(key, "", 1) < 0) ||
	    buffer_join(key, bytes_of(column->name), bytes_of("="), value) < 0)
		return reading_fail(reader->scan.reading, ENOMEM);
	return VERDICT_SOUND;
}

static enum verdict make_key(struct perf_reader *reader, sqlite3_stmt *row)
{
	const struct perf_schema *schema = reader->schema;
	enum verdict result = VERDICT_SOUND;

	reader->key.size = 0;
	for (size_t i = 0; result == VERDICT_SOUND && i < schema->config_count; i++)
		result = add_word(reader, &schema->columns[i], reader->find_config, (int)i);
	for (size_t i = schema->config_count; result == VERDICT_SOUND && i < schema->count; i++)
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
	const enum verdict made = make_key(reader, row);

	if (made != VERDICT_SOUND)
		return made == VERDICT_FAILED ? -1 : drop_row(reader, id, "its key is malformed");
	record.key = buffer_bytes(&reader->key);
	const char *fault = perfdb_fault(&record, &key);
	if (fault)
		return drop_row(reader, id, fault);
	return reading_give_once(reading, &record);
}

static int read_tables(struct perf_reader *reader)
{
	enum lookup found = LOOKUP_NONE;

	for (size_t i = 0; found == LOOKUP_NONE && i < PERFDB_SCHEMAS; i++)
		found = try_schema(reader, &perfdb_schemas[i]);
	if (found != LOOKUP_FOUND)
		return found == LOOKUP_FAILED ? -1 : reading_stop(reader->scan.reading, "its schema is not MIOpen's");
	/* No value here is anywhere near the size of a kernel, and a config is read again for each of its solvers. */
	sqlite3_limit(reader->scan.db, SQLITE_LIMIT_LENGTH, RECORD_MAX_LINE);

	const enum sqlscan_state state = sqlscan_select(&reader->scan, &reader->config, "= ?", &reader->find_config);

	if (state != SQLSCAN_READY)
		return state == SQLSCAN_FAILED ? -1 : 0;
	return sqlscan_rows(&reader->scan, &reader->perf, 0, visit_row, reader);
}

int reader_perf(struct reading *reading)
{
	struct perf_reader reader = { 0 };
	const enum sqlscan_state state = sqlscan_open(&reader.scan, reading);
	const int result = state == SQLSCAN_READY ? read_tables(&reader) : state == SQLSCAN_FAILED ? -1 : 0;
	sqlscan_close(&reader.scan);
	buffer_free(&reader.key);
	return result;
}
