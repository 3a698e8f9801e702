/* miopen/sqlscan.h: gets the rows that can still be reached out of a database that may be corrupt or hostile. */
#pragma once
#include "miopen/dbfile.h"
#include "miopen/reading.h"
#include "util/watchdog.h"

enum {
	SQLSCAN_MAX_COLUMNS = 32
};

/* The names are ours, and `id` is not among them. */
struct sqlscan_table {
	const char *name;
	const char *columns[SQLSCAN_MAX_COLUMNS];
	size_t count;
};

struct sqlscan {
	struct reading *reading;
	sqlite3 *db;
	struct watchdog watchdog;
	int64_t turn_end; /* when its locks must be let go */
	unsigned effort;  /* of the present call to SQLite */
	uint64_t bytes;	  /* of all the rows so far */
	int64_t last_id;  /* the greatest that was seen */
};

enum sqlscan_state {
	SQLSCAN_FAILED = -1,
	SQLSCAN_OVER, /* any damage has been named */
	SQLSCAN_READY
};

/* It is over also for a database in which MIOpen has not yet made its tables. `scan` needs closing in any case. */
enum sqlscan_state sqlscan_open(struct sqlscan *scan, struct reading *reading);
void sqlscan_close(struct sqlscan *scan);

/* Finds only a real table with just these columns, all of them stored. Names no damage. */
enum lookup sqlscan_find_table(struct sqlscan *scan, const struct sqlscan_table *table);

/* Prepares a statement that gives the table's columns and then `id`, of the rows "WHERE id CONDITION". */
enum sqlscan_state sqlscan_select(struct sqlscan *scan, const struct sqlscan_table *table, const char *condition,
				  sqlite3_stmt **statement);

/* Starts such a statement at `id`. Returns SQLite's status. */
int sqlscan_seek(struct sqlscan *scan, sqlite3_stmt *statement, int64_t id);

/* Returns -1, with the error set, if the status is the machine's fault; else 0. */
int sqlscan_check(struct sqlscan *scan, int status);

typedef int sqlscan_visitor(void *context, sqlite3_stmt *row, int64_t id);

/* Calls `visit` for the rows after the id `after`, stepping over those that cannot be read. Returns 0 or -1. */
int sqlscan_rows(struct sqlscan *scan, const struct sqlscan_table *table, int64_t after, sqlscan_visitor *visit,
		 void *context);

/* The same for the rows with ids from 0 down, which only we write. */
int sqlscan_given_rows(struct sqlscan *scan, const struct sqlscan_table *table, sqlscan_visitor *visit, void *context);

/* A column's bytes, if it has that type, which is SQLITE_TEXT or SQLITE_BLOB. */
bool sqlscan_bytes(sqlite3_stmt *row, int column, int type, struct bytes *bytes);
