#include "miopen/sqlscan.h"

#include <inttypes.h>
#include <time.h>

#include "miopen/sqlsource.h"
#include "util/clock.h"
#include "util/text.h"

/* Loading MIOpen's schema, or reading one row, takes SQLite under a hundred instructions. */
enum {
	EFFORT_UNIT = 100,
	MAX_EFFORT = 30
};
enum {
	MAX_SCHEMA_TEXT = 8 << 10,
	SMALLEST_DATABASE = 100
};

/* Together they are far less than a watchdog allows. */
enum {
	TURN_MS = 50,
	BUSY_MS = 50
};

/* In a stretch that cannot be read, so many ids are tried one by one; after that, steps are this share of the gap. */
enum {
	PATIENCE = 256
};
#define MAX_WASTED_TIME (3 * CLOCKS_PER_SEC)

static int count_effort(void *context)
{
	struct sqlscan *scan = context;

	return ++scan->effort > MAX_EFFORT;
}

/* `inside` names the view or trigger that asks. Functions and recursion are among all that is denied. */
static int authorize(void *context, int action, const char *first, const char *second, const char *database,
		     const char *inside)
{
	(void)context, (void)second, (void)database;
	if (action == SQLITE_PRAGMA)
		return strcmp(first, "table_info") ? SQLITE_DENY : SQLITE_OK;
	return (action == SQLITE_SELECT || action == SQLITE_READ) && !inside ? SQLITE_OK : SQLITE_DENY;
}

static int prepare(struct sqlscan *scan, const char *sql, sqlite3_stmt **statement)
{
	scan->effort = 0;
	return sqlite3_prepare_v2(scan->db, sql, -1, statement, NULL);
}

static int step(struct sqlscan *scan, sqlite3_stmt *statement)
{
	scan->effort = 0;
	return sqlite3_step(statement);
}

static int execute(struct sqlscan *scan, const char *sql)
{
	scan->effort = 0;
	return sqlite3_exec(scan->db, sql, NULL, NULL, NULL);
}

/* Lets go of the locks, so that a writer who waits comes first. Statements must then seek again. */
static void start_turn(struct sqlscan *scan)
{
	for (sqlite3_stmt *statement = NULL; scan->db && (statement = sqlite3_next_stmt(scan->db, statement));)
		sqlite3_reset(statement);
	watchdog_disarm(&scan->watchdog);
	scan->watchdog = watchdog_arm();
	scan->turn_end = clock_ms() + TURN_MS;
}

static bool turn_is_over(const struct sqlscan *scan)
{
	return scan->watchdog.is_armed && clock_ms() >= scan->turn_end;
}

int sqlscan_check(struct sqlscan *scan, int status)
{
	const int code = dbfile_errno(scan->db, status);

	return code ? reading_fail(scan->reading, code) : 0;
}

static enum sqlscan_state give_up(struct sqlscan *scan, int status)
{
	if (sqlscan_check(scan, status) < 0)
		return SQLSCAN_FAILED;
	if (status == SQLITE_NOTADB || scan->reading->size < SMALLEST_DATABASE)
		return reading_stop(scan->reading, "it is not a database");
	return reading_stop(scan->reading, status == SQLITE_CORRUPT ? "it is corrupt" : "its schema is not MIOpen's");
}

static int restrict_connection(struct sqlscan *scan)
{
	sqlite3 *db = scan->db;

	sqlite3_limit(db, SQLITE_LIMIT_LENGTH, MAX_SCHEMA_TEXT);
	sqlite3_limit(db, SQLITE_LIMIT_SQL_LENGTH, MAX_SCHEMA_TEXT);
	sqlite3_limit(db, SQLITE_LIMIT_COLUMN, 2 * SQLSCAN_MAX_COLUMNS);
	sqlite3_limit(db, SQLITE_LIMIT_EXPR_DEPTH, 16);
	sqlite3_limit(db, SQLITE_LIMIT_COMPOUND_SELECT, 4);
	sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
#ifdef SQLITE_DBCONFIG_ENABLE_VIEW
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
#endif
#ifdef SQLITE_DBCONFIG_TRUSTED_SCHEMA
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
#endif
	sqlite3_progress_handler(db, EFFORT_UNIT, count_effort, scan);
	/* The first look rolls a hot journal back. Only with a writable schema does SQLite take a file that is shorter
	 * than its header says; the authorizer lets nothing be written. */
	int status = execute(scan, "PRAGMA schema_version");

	if (status == SQLITE_CORRUPT &&
	    (status = execute(scan, "PRAGMA writable_schema = ON; PRAGMA schema_version")) == SQLITE_OK)
		reading_damage(scan->reading, "it is truncated, and what lay beyond its end is lost");
	/* The file's header suggests a size for the cache, which could be any. */
	if (status == SQLITE_OK)
		status = execute(scan,
				 "PRAGMA cell_size_check = ON; PRAGMA cache_size = -1024; PRAGMA synchronous = OFF");
	sqlite3_set_authorizer(db, authorize, NULL);
	return status;
}

enum sqlscan_state sqlscan_open(struct sqlscan *scan, struct reading *reading)
{
	cleanup(dbfile_scratch_unlink) struct dbfile_scratch copy = { .dir = NULL };
	cleanup(dbfile_finalize) sqlite3_stmt *objects = NULL;
	const bool in_turns = reading->source->access == READER_IN_TURNS;
	struct sqlsource source;

	*scan = (struct sqlscan){ .reading = reading };
	if (sqlsource_find(&source, reading, &copy) < 0)
		return SQLSCAN_FAILED;
	if (reading->stopped)
		return SQLSCAN_OVER;
	if (in_turns)
		start_turn(scan);
	int status = dbfile_connect(&scan->db, source.path, source.access);

	if (status == SQLITE_OK) {
		sqlite3_busy_timeout(scan->db, BUSY_MS);
		/* Whoever closes last tidies up, and a running MIOpen's connection may have closed before ours. */
		sqlite3_db_config(scan->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !in_turns, NULL);
		status = restrict_connection(scan);
	}
	/* MIOpen makes `config` in a transaction of its own, and that table alone holds no record. */
	if (status == SQLITE_OK)
		status = prepare(scan, "SELECT 1 FROM sqlite_master WHERE tbl_name <> 'config'", &objects);
	if (status == SQLITE_OK)
		status = step(scan, objects);
	if (status != SQLITE_ROW)
		return status == SQLITE_DONE ? SQLSCAN_OVER : give_up(scan, status);
	sqlite3_limit(scan->db, SQLITE_LIMIT_LENGTH, RECORD_MAX_VALUE);
	return SQLSCAN_READY;
}

void sqlscan_close(struct sqlscan *scan)
{
	dbfile_close(&scan->db);
	watchdog_disarm(&scan->watchdog);
}

static bool is_column(const struct sqlscan_table *table, const char *name)
{
	for (size_t i = 0; name && i < table->count; i++)
		if (!sqlite3_stricmp(name, table->columns[i]))
			return true;
	return name && !sqlite3_stricmp(name, "id");
}

enum lookup sqlscan_find_table(struct sqlscan *scan, const struct sqlscan_table *table)
{
	cleanup(dbfile_finalize) sqlite3_stmt *columns = NULL;
	const char *type = NULL;
	int is_key = false;
	size_t count = 0;
	char sql[64];

	/* This fails for a view and for a virtual table, and runs nothing of either. */
	int status =
		sqlite3_table_column_metadata(scan->db, "main", table->name, "id", &type, NULL, NULL, &is_key, NULL);
	if (status != SQLITE_OK || !is_key || !type || sqlite3_stricmp(type, "INTEGER"))
		return sqlscan_check(scan, status);
	/* This leaves out generated columns. */
	text_format(sql, sizeof sql, "PRAGMA table_info(%s)", table->name);
	if ((status = prepare(scan, sql, &columns)) != SQLITE_OK)
		return sqlscan_check(scan, status);
	while ((status = step(scan, columns)) == SQLITE_ROW &&
	       is_column(table, (const char *)sqlite3_column_text(columns, 1)))
		count++;
	if (status != SQLITE_DONE)
		return sqlscan_check(scan, status);
	return count == table->count + 1 ? LOOKUP_FOUND : LOOKUP_NONE;
}

enum sqlscan_state sqlscan_select(struct sqlscan *scan, const struct sqlscan_table *table, const char *condition,
				  sqlite3_stmt **statement)
{
	char sql[1024] = "SELECT ";

	for (size_t i = 0; i < table->count; i++)
		text_append(sql, sizeof sql, "%s, ", table->columns[i]);
	text_append(sql, sizeof sql, "id FROM %s NOT INDEXED WHERE id %s", table->name, condition);
	const int status = prepare(scan, sql, statement);
	return status == SQLITE_OK ? SQLSCAN_READY : give_up(scan, status);
}

int sqlscan_seek(struct sqlscan *scan, sqlite3_stmt *statement, int64_t id)
{
	sqlite3_reset(statement);
	sqlite3_bind_int64(statement, 1, id);
	return step(scan, statement);
}

bool sqlscan_bytes(sqlite3_stmt *row, int column, int type, struct bytes *bytes)
{
	if (sqlite3_column_type(row, column) != type)
		return false;
	bytes->data = type == SQLITE_TEXT ? sqlite3_column_text(row, column) : sqlite3_column_blob(row, column);
	bytes->size = bytes->data ? (size_t)sqlite3_column_bytes(row, column) : 0;
	return true;
}

static void count_row(struct sqlscan *scan, sqlite3_stmt *row)
{
	for (int i = 0; i < sqlite3_column_count(row); i++) {
		const int type = sqlite3_column_type(row, i);

		scan->bytes +=
			1 + (type == SQLITE_TEXT || type == SQLITE_BLOB ? (size_t)sqlite3_column_bytes(row, i) : 0);
	}
}

/* In a corrupt tree, many parents can share a child. Rows that outweigh their file show that. */
static bool is_going_round(const struct sqlscan *scan)
{
	if (scan->bytes <= 2 * scan->reading->size)
		return false;
	/* One that is in use may have grown. */
	return scan->bytes > 2 * sqlsource_size(scan->reading->source);
}

/* Starts at the first row after that position. With ">" in the statement, SQLite would read the page of that row too.
 */
static int seek_after(struct sqlscan *scan, sqlite3_stmt *rows, int64_t after)
{
	if (turn_is_over(scan))
		start_turn(scan);
	return after == INT64_MAX ? SQLITE_DONE : sqlscan_seek(scan, rows, after + 1);
}

/* Moves `*after`, where reading fails, to the nearest position from which it works, and returns the status of starting
 * there. Ids may be sparse and the end may be gone, so steps grow; one that overshoots is taken again in small ones. */
static int resume(struct sqlscan *scan, sqlite3_stmt *rows, int64_t *after, clock_t *wasted)
{
	const clock_t start = clock();
	int64_t gap = 0;
	int status = SQLITE_CORRUPT;

	while (clock() - start + *wasted < MAX_WASTED_TIME && !dbfile_errno(scan->db, status)) {
		const int64_t stride = 1 + gap / PATIENCE;

		if (*after > INT64_MAX - stride) {
			status = SQLITE_DONE;
			break;
		}
		const int found = seek_after(scan, rows, *after + stride);
		if (found != SQLITE_ROW && found != SQLITE_DONE) {
			status = found;
			*after += stride;
			gap += stride;
		} else if (stride > 1) {
			gap = 0;
		} else {
			status = found;
			*after += 1;
			break;
		}
	}
	*wasted += clock() - start;
	return status;
}

/* Ids are walked away from zero, in either direction. A row's position on such a walk counts from 1. */
struct walk {
	const char *condition; /* its parameter is a position */
	bool is_downward;
	sqlscan_visitor *visit;
	void *context;
};

static int64_t position_of(const struct walk *walk, int64_t id)
{
	if (!walk->is_downward)
		return id;
	return id <= 1 - INT64_MAX ? INT64_MAX : 1 - id;
}

static int walk_rows(struct sqlscan *scan, const struct sqlscan_table *table, const struct walk *walk, int64_t after)
{
	cleanup(dbfile_finalize) sqlite3_stmt *rows = NULL;
	struct reading *reading = scan->reading;
	const enum sqlscan_state ready = sqlscan_select(scan, table, walk->condition, &rows);
	clock_t wasted = 0;

	if (ready != SQLSCAN_READY)
		return ready == SQLSCAN_FAILED ? -1 : 0;
	for (int status = seek_after(scan, rows, after); status != SQLITE_DONE && !reading->stopped;) {
		if (status == SQLITE_ROW) {
			const int64_t id = sqlite3_column_int64(rows, (int)table->count),
				      position = position_of(walk, id);

			count_row(scan, rows);
			if (is_going_round(scan))
				return reading_stop(reading, "it is corrupt");
			after = position > after ? position : after;
			scan->last_id = id > scan->last_id ? id : scan->last_id;
			if (walk->visit(walk->context, rows, id) < 0)
				return -1;
			status = turn_is_over(scan) ? seek_after(scan, rows, after) : step(scan, rows);
			continue;
		}
		if (sqlscan_check(scan, status) < 0)
			return -1;
		if (wasted >= MAX_WASTED_TIME)
			return reading_stop(reading, "it is corrupt");
		/* Where the way down fails at once, the way up has mostly named the same page. */
		if (!walk->is_downward || after || !reading->faults)
			reading_damage(reading, "dropped what %s row %" PRId64 " of %s: it is %s",
				       walk->is_downward ? "precedes" : "follows", position_of(walk, after),
				       table->name, status == SQLITE_TOOBIG ? "too large" : "corrupt");
		status = resume(scan, rows, &after, &wasted);
	}
	return 0;
}

int sqlscan_rows(struct sqlscan *scan, const struct sqlscan_table *table, int64_t after, sqlscan_visitor *visit,
		 void *context)
{
	const struct walk walk = { .condition = ">= ?", .visit = visit, .context = context };

	return walk_rows(scan, table, &walk, after > 0 ? after : 0);
}

int sqlscan_given_rows(struct sqlscan *scan, const struct sqlscan_table *table, sqlscan_visitor *visit, void *context)
{
	const struct walk walk = {
		.condition = "<= 1 - ? ORDER BY id DESC", .is_downward = true, .visit = visit, .context = context
	};

	return walk_rows(scan, table, &walk, 0);
}
