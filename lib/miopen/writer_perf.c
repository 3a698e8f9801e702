/* Writes a perf database through SQLite. The first record picks the schema, and all names come from perfdb_schemas. */
#include "miopen/dbfile.h"
#include "miopen/perfdb.h"
#include "miopen/writer_format.h"
#include "util/text.h"

enum {
	SQL_SIZE = 2048
};

struct perf_writer {
	struct writer base;
	const struct perf_schema *schema; /* set by the first record */
	sqlite3 *db;
	sqlite3_stmt *add_config, *add_perf;
	int64_t config_id;
};

/* One of the two tables, as the pieces of its statements. Each piece starts with a comma. */
struct table_text {
	char definitions[SQL_SIZE], names[SQL_SIZE], parameters[SQL_SIZE];
};

static void add_column(struct table_text *table, const char *name, const char *type)
{
	text_append(table->definitions, SQL_SIZE, ",`%s` %s NOT NULL", name, type);
	text_append(table->names, SQL_SIZE, ",%s", name);
	text_append(table->parameters, SQL_SIZE, ",?");
}

static int make_table(sqlite3 *db, const char *name, const struct table_text *table, const char *unique,
		      sqlite3_stmt **insert)
{
	char sql[3 * SQL_SIZE];

	text_format(sql, sizeof sql,
		    "CREATE TABLE `%s` (`id` INTEGER PRIMARY KEY ASC%s); CREATE UNIQUE INDEX `idx_%s` ON %s(%s)", name,
		    table->definitions, name, name, unique + 1);
	const int status = sqlite3_exec(db, sql, NULL, NULL, NULL);
	text_format(sql, sizeof sql, "INSERT INTO %s(%s) VALUES(%s)", name, table->names + 1, table->parameters + 1);
	return status != SQLITE_OK ? status : sqlite3_prepare_v2(db, sql, -1, insert, NULL);
}

static int make_tables(struct perf_writer *writer)
{
	const struct perf_schema *schema = writer->schema;
	sqlite3 *db = writer->db;
	struct table_text config = { 0 }, perf = { 0 };
	char unique[SQL_SIZE];

	for (size_t i = 0; i < schema->count; i++) {
		const struct perf_column *column = &schema->columns[i];

		if (i < schema->config_count)
			add_column(&config, column->name, column->is_number ? "INT" : "TEXT");
		else
			add_column(&perf, column->name, column->is_number ? "INTEGER" : "TEXT");
		if (i == schema->config_count)
			add_column(&perf, "config", "INTEGER");
	}
	text_copy(unique, sizeof unique, perf.names);
	add_column(&perf, "params", "TEXT");

	int status = sqlite3_exec(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN", NULL, NULL, NULL);
	if (status == SQLITE_OK)
		status = make_table(db, "config", &config, config.names, &writer->add_config);
	return status != SQLITE_OK ? status : make_table(db, "perf_db", &perf, unique, &writer->add_perf);
}

static int start(struct perf_writer *writer, const struct perf_schema *schema, struct error *err)
{
	cleanup(dbfile_scratch_unlink) struct dbfile_scratch scratch = dbfile_scratch_in(writer->base.scratch);

	if (writer_create_database(&writer->base, &scratch, err) < 0)
		return -1;
	writer->schema = schema;
	int status = dbfile_connect(&writer->db, scratch.path, DBFILE_PRIVATE);

	if (status == SQLITE_OK)
		status = make_tables(writer);
	return status == SQLITE_OK ? 0 : dbfile_error(writer->db, status, err);
}

/* Binding cannot fail: the text is not copied, and is far below SQLite's limit. */
static void bind_text(sqlite3_stmt *statement, int position, struct bytes text)
{
	sqlite3_bind_text(statement, position, text.size ? (const char *)text.data : "", (int)text.size, SQLITE_STATIC);
}

static void bind_column(sqlite3_stmt *statement, int position, const struct perf_key *key, size_t column)
{
	if (key->schema->columns[column].is_number)
		sqlite3_bind_int64(statement, position, key->numbers[column]);
	else
		bind_text(statement, position, key->values[column]);
}

static int insert(struct perf_writer *writer, sqlite3_stmt *statement, struct error *err)
{
	const int status = sqlite3_step(statement);

	sqlite3_reset(statement);
	return status == SQLITE_DONE ? 0 : dbfile_error(writer->db, status, err);
}

/* A key starts with its config, so the records of one config arrive together. */
static int add_config(struct perf_writer *writer, struct bytes text, const struct perf_key *key, struct error *err)
{
	const struct buffer *last = &writer->base.last_key;
	const size_t size = (size_t)(key->values[key->schema->config_count].data - text.data);

	if (last->size > size && !memcmp(last->data, text.data, size))
		return 0;
	for (size_t i = 0; i < key->schema->config_count; i++)
		bind_column(writer->add_config, (int)i + 1, key, i);
	if (insert(writer, writer->add_config, err) < 0)
		return -1;
	writer->config_id = sqlite3_last_insert_rowid(writer->db);
	return 0;
}

static int add(struct writer *base, const struct record *record, struct error *err)
{
	struct perf_writer *writer = (struct perf_writer *)base;
	struct perf_key key;
	const char *fault = perfdb_fault(record, &key);
	int position = 1;

	if (fault)
		return writer_refuse(err, fault);
	if (writer->schema && writer->schema != key.schema)
		return writer_refuse(err, "its columns are not those of the file");
	if ((!writer->schema && start(writer, key.schema, err) < 0) || add_config(writer, record->key, &key, err) < 0)
		return -1;
	bind_column(writer->add_perf, position++, &key, key.schema->config_count);
	sqlite3_bind_int64(writer->add_perf, position++, writer->config_id);
	for (size_t i = key.schema->config_count + 1; i < key.schema->count; i++)
		bind_column(writer->add_perf, position++, &key, i);
	bind_text(writer->add_perf, position, record->value);
	return insert(writer, writer->add_perf, err);
}

static int finish(struct writer *base, struct error *err)
{
	struct perf_writer *writer = (struct perf_writer *)base;

	if (!base->count)
		return 0;
	const int status = sqlite3_exec(writer->db, "COMMIT", NULL, NULL, NULL);
	if (status != SQLITE_OK)
		return dbfile_error(writer->db, status, err);
	return writer_copy_database(base, err);
}

static void release(struct writer *base)
{
	dbfile_close(&((struct perf_writer *)base)->db);
}

const struct writer_format writer_perf = {
	.state_size = sizeof(struct perf_writer),
	.add = add,
	.finish = finish,
	.release = release,
};
