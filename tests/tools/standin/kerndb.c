/* The kernel databases, with MIOpen's schema, journal mode and statements. */
#include <err.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "internal.h"

static const char schema[] =
	"CREATE TABLE IF NOT EXISTS `kern_db` (`id` INTEGER PRIMARY KEY ASC,`kernel_name` TEXT NOT NULL,"
	"`kernel_args` TEXT NOT NULL,`kernel_blob` BLOB NOT NULL,`kernel_hash` TEXT NOT NULL,"
	"`uncompressed_size` INT NOT NULL);"
	"CREATE UNIQUE INDEX IF NOT EXISTS `idx_kern_db` ON kern_db(kernel_name, kernel_args);";

static bool failed(sqlite3 *db)
{
	warnx("SQLite error: %s", sqlite3_errmsg(db));
	return false;
}

/* SQLite does not wait when it switches to WAL, so MIOpen retries, for 30 seconds. */
bool kerndb_run(sqlite3 *db, const char *sql)
{
	int result;

	for (int tries = 0; (result = sqlite3_exec(db, sql, NULL, NULL, NULL)) == SQLITE_BUSY && tries < 3000; tries++)
		usleep(10000);
	return result == SQLITE_OK || failed(db);
}

static sqlite3 *open_file(const char *path, int flags)
{
	sqlite3 *db;

	if (sqlite3_open_v2(path, &db, flags, NULL) == SQLITE_OK) {
		sqlite3_busy_timeout(db, 30000);
		return db;
	}
	failed(db);
	sqlite3_close(db);
	return NULL;
}

/* Returns the statement that sets the journal mode, or NULL if the variable is no boolean. */
static const char *journal_mode(void)
{
	static const char *const no[] = { "0", "no", "off", "false", "disable", "disabled" };
	static const char *const yes[] = { "1", "yes", "on", "true", "enable", "enabled" };
	const char *disabled = getenv("MIOPEN_DEBUG_DISABLE_SQL_WAL");

	for (size_t i = 0; i < sizeof(no) / sizeof(*no); i++) {
		if (!disabled || strcasecmp(disabled, no[i]) == 0)
			return "PRAGMA journal_mode=WAL";
		if (strcasecmp(disabled, yes[i]) == 0)
			return "PRAGMA journal_mode";
	}
	warnx("Invalid value for env variable (value='%s')", disabled);
	return NULL;
}

sqlite3 *kerndb_open(void)
{
	sqlite3 *db = open_file(path_of_kernels(), SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
	const char *mode = journal_mode();

	/* Syncing changes nothing that another process could see, and would take most of the time. */
	if (db && mode && kerndb_run(db, "PRAGMA synchronous=OFF") && kerndb_run(db, mode) && kerndb_run(db, schema))
		return db;
	sqlite3_close(db);
	return NULL;
}

sqlite3 *kerndb_open_system(void)
{
	static const char *own, *family;

	if (!own) {
		own = format("%s/%s.kdb", system_directory(), gpu_name());
		family = format("%s/%s.kdb", system_directory(), arch_name());
	}
	const char *path = access(own, F_OK) == 0 ? own : family;

	return access(path, R_OK) == 0 ? open_file(path, SQLITE_OPEN_READONLY) : NULL;
}

/* Prepares a statement whose first two parameters are the shape's key. */
static sqlite3_stmt *prepare(sqlite3 *db, const char *sql, int shape)
{
	char args[KERNEL_ARGS_MAX];
	sqlite3_stmt *statement;

	if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK) {
		failed(db);
		return NULL;
	}
	kernel_args(shape, args);
	sqlite3_bind_text(statement, 1, KERNEL_NAME, -1, SQLITE_STATIC);
	sqlite3_bind_text(statement, 2, args, -1, SQLITE_TRANSIENT);
	return statement;
}

static enum lookup check_row(sqlite3_stmt *row, int shape)
{
	struct kernel kernel = { .blob = sqlite3_column_blob(row, 0) };

	kernel.blob_size = sqlite3_column_bytes(row, 0);
	kernel.hash = (const char *)sqlite3_column_text(row, 1);
	kernel.size = sqlite3_column_int(row, 2);
	const enum verdict verdict = kernel_check(&kernel, shape);
	return verdict == OURS ? LOOKUP_OURS : verdict == FOREIGN ? LOOKUP_FOREIGN : LOOKUP_FAILED;
}

enum lookup kerndb_load(sqlite3 *db, int shape)
{
	static const char sql[] = "SELECT kernel_blob, kernel_hash, uncompressed_size FROM kern_db "
				  "WHERE kernel_name = ? AND kernel_args = ?";
	sqlite3_stmt *select = prepare(db, sql, shape);
	enum lookup lookup = LOOKUP_FAILED;

	if (!select)
		return LOOKUP_FAILED;
	const int result = sqlite3_step(select);
	if (result == SQLITE_ROW)
		lookup = check_row(select, shape);
	else if (result == SQLITE_DONE)
		lookup = LOOKUP_MISSED;
	else
		failed(db);
	sqlite3_finalize(select);
	return lookup;
}

bool kerndb_save(sqlite3 *db, int shape)
{
	static const char sql[] = "INSERT OR REPLACE INTO kern_db(kernel_name, kernel_args, kernel_blob, kernel_hash, "
				  "uncompressed_size) VALUES(?, ?, ?, ?, ?)";
	const struct kernel *kernel = kernel_compile(shape);
	sqlite3_stmt *insert = prepare(db, sql, shape);

	if (!insert)
		return false;
	sqlite3_bind_blob(insert, 3, kernel->blob, kernel->blob_size, SQLITE_STATIC);
	sqlite3_bind_text(insert, 4, kernel->hash, -1, SQLITE_STATIC);
	sqlite3_bind_int(insert, 5, kernel->size);
	const bool saved = sqlite3_step(insert) == SQLITE_DONE || failed(db);
	sqlite3_finalize(insert);
	return saved;
}
