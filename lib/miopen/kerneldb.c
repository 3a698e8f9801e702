#include "miopen/kerneldb.h"

#include "miopen/dbfile.h"
#include "miopen/kernel.h"
#include "util/text.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
	BUSY_MS = 100,
	MOST_KEPT_BYTES = 4 << 20
};

static const struct {
	const char *schema, *add_key, *add_code, *next_id;
	const char *file_system;     /* SQLite's name for one; NULL for the ordinary */
	const char *has_ours, *keep; /* for shrinking: from the database `old`, with the first id to keep as ?1 */
} layouts[] = {
	[KERNELDB_SHARED] = {
		.schema = "CREATE TABLE IF NOT EXISTS code (id INTEGER PRIMARY KEY, name, args, blob, hash, size);"
			  "CREATE TABLE IF NOT EXISTS keys (name TEXT, args TEXT, code, PRIMARY KEY (name, args)) "
			  "WITHOUT ROWID;"
			  "CREATE VIEW IF NOT EXISTS kern_db AS SELECT code.id AS id, keys.name AS kernel_name, "
			  "keys.args AS kernel_args, blob AS kernel_blob, hash AS kernel_hash, size AS uncompressed_size "
			  "FROM keys JOIN code ON code.id = keys.code;",
		.add_key = "INSERT OR IGNORE INTO keys VALUES (?2, ?3, ?1)",
		.add_code = "INSERT INTO code VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
		.has_ours = "SELECT EXISTS (SELECT 1 FROM keys)",
		/* A row without a kernel, so that no number comes twice. */
		.keep = "INSERT INTO main.code (id) SELECT max(id) FROM old.code",
		.next_id = "SELECT ifnull(max(id), 0) + 1 FROM code",
	},
	[KERNELDB_PLAIN] = {
		.schema = KERNEL_SCHEMA,
		.add_key = "INSERT OR IGNORE INTO kern_db VALUES (NULL, ?2, ?3, ?4, ?5, ?6)",
		.next_id = "SELECT 0",
		.file_system = "unix-none", /* a user's TMPDIR may have no locks */
	},
	[KERNELDB_PRIVATE] = {
		.schema = KERNEL_SCHEMA,
		.add_key = "INSERT OR IGNORE INTO kern_db VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
		.next_id = "SELECT ifnull(max(id), -(1 << 40)) + 1 FROM kern_db WHERE id < 0",
		.has_ours = "SELECT EXISTS (SELECT 1 FROM kern_db WHERE id <= 0)",
		.keep = "INSERT INTO main.kern_db SELECT * FROM old.kern_db WHERE id >= max(?1, 1)",
	},
};

struct kerneldb {
	sqlite3 *sql;
	sqlite3_stmt *add_key, *add_code;
	enum kerneldb_layout layout;
	bool is_new;
	/* MIOpen numbers its rows on from the greatest, so one of ours has the id 0. The others rise from far below, as
	 * falling ids would leave each page half empty. */
	int64_t next_id, lacks_zero;
	uint64_t added;
	struct buffer other_key;
	char path[PATH_MAX];
};

static int fail(sqlite3 *sql, const char *path, struct error *err)
{
	const int status = sqlite3_errcode(sql);

	if (!sql)
		return error_set(err, EIO, "cannot use %s: it is not a regular file", path);
	return error_set(err,
			 status == SQLITE_BUSY	 ? EBUSY
			 : status == SQLITE_FULL ? ENOSPC
						 : EIO,
			 "cannot use %s: %s", path, sqlite3_errmsg(sql));
}

static bool execute(sqlite3 *sql, const char *text)
{
	return sqlite3_exec(sql, text, NULL, NULL, NULL) == SQLITE_OK;
}

static bool prepare(sqlite3 *sql, const char *text, sqlite3_stmt **statement)
{
	return !text || sqlite3_prepare_v2(sql, text, -1, statement, NULL) == SQLITE_OK;
}

static bool ask(sqlite3 *sql, const char *question, int64_t *number)
{
	cleanup(dbfile_finalize) sqlite3_stmt *statement = NULL;

	if (!prepare(sql, question, &statement) || sqlite3_step(statement) != SQLITE_ROW)
		return false;
	*number = sqlite3_column_int64(statement, 0);
	return true;
}

static void disconnect(sqlite3 **sql)
{
	sqlite3_close_v2(*sql);
}

static bool connect_to(sqlite3 **sql, const char *path, int flags, const char *file_system)
{
	struct stat status;

	/* SQLite would follow a link. */
	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return false;
	return sqlite3_open_v2(path, sql, flags | SQLITE_OPEN_NOMUTEX, file_system) == SQLITE_OK &&
	       sqlite3_busy_timeout(*sql, BUSY_MS) == SQLITE_OK &&
	       sqlite3_db_config(*sql, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL) == SQLITE_OK;
}

void kerneldb_close(struct kerneldb **db)
{
	if (!*db)
		return;
	dbfile_finalize(&(*db)->add_key);
	dbfile_finalize(&(*db)->add_code);
	disconnect(&(*db)->sql);
	buffer_free(&(*db)->other_key);
	free(*db);
	*db = NULL;
}

static struct kerneldb *begin(const char *path, enum kerneldb_layout layout, const char *set_up, struct error *err)
{
	struct kerneldb *db = calloc(1, sizeof *db);

	if (!db) {
		error_errno(err, ENOMEM, "cannot use %s", path);
		return NULL;
	}
	db->layout = layout;
	db->is_new = set_up != NULL;
	text_copy(db->path, sizeof db->path, path);
	if (connect_to(&db->sql, path, SQLITE_OPEN_READWRITE | (set_up ? SQLITE_OPEN_CREATE : 0),
		       layouts[layout].file_system) &&
	    execute(db->sql, set_up) &&
	    execute(db->sql, "PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 32; BEGIN IMMEDIATE") &&
	    execute(db->sql, layouts[layout].schema) && prepare(db->sql, layouts[layout].add_key, &db->add_key) &&
	    prepare(db->sql, layouts[layout].add_code, &db->add_code) &&
	    ask(db->sql, layouts[layout].next_id, &db->next_id) &&
	    (layout != KERNELDB_PRIVATE ||
	     ask(db->sql, "SELECT NOT EXISTS (SELECT 1 FROM kern_db WHERE id = 0)", &db->lacks_zero)))
		return db;
	fail(db->sql, path, err);
	kerneldb_close(&db);
	return NULL;
}

struct kerneldb *kerneldb_create(const char *path, const struct kerneldb_options *options, struct error *err)
{
	char set_up[128], trigger[1024];

	/* With smaller pages, each key of 1 KB would need one more to itself. */
	text_format(set_up, sizeof set_up, "PRAGMA page_size = %d; PRAGMA journal_mode = OFF",
		    options->large ? 65536 : 8192);
	struct kerneldb *db = begin(path, options->layout, set_up, err);

	if (db && options->guard &&
	    !execute(db->sql, sqlite3_snprintf(sizeof trigger, trigger,
					       "CREATE TRIGGER miopen_cache_guard BEFORE INSERT ON kern_db "
					       "BEGIN SELECT RAISE(ABORT, %Q); END",
					       options->guard))) {
		fail(db->sql, path, err);
		kerneldb_close(&db);
	}
	return db;
}

struct kerneldb *kerneldb_open(const char *path, enum kerneldb_layout layout, struct error *err)
{
	return begin(path, layout, NULL, err);
}

static bool insert(struct kerneldb *db, sqlite3_stmt *statement, const struct kernel *kernel, bool *is_new)
{
	sqlite3_bind_int64(statement, 1, db->lacks_zero ? 0 : db->next_id);
	sqlite3_bind_text(statement, 2, (const char *)kernel->name.data, (int)kernel->name.size, SQLITE_STATIC);
	sqlite3_bind_text(statement, 3, kernel->arguments.size ? (const char *)kernel->arguments.data : "",
			  (int)kernel->arguments.size, SQLITE_STATIC);
	if (sqlite3_bind_parameter_count(statement) > 3) {
		sqlite3_bind_blob(statement, 4, kernel->blob.data, (int)kernel->blob.size, SQLITE_STATIC);
		sqlite3_bind_text(statement, 5, (const char *)kernel->hash.data, KERNEL_HASH_SIZE, SQLITE_STATIC);
		sqlite3_bind_int64(statement, 6, (int64_t)kernel->uncompressed_size);
	}
	sqlite3_step(statement);
	if (sqlite3_reset(statement) != SQLITE_OK)
		return false;
	*is_new = sqlite3_changes(db->sql) > 0;
	if (db->layout == KERNELDB_PRIVATE && *is_new) {
		db->next_id += !db->lacks_zero;
		db->lacks_zero = false;
	}
	return true;
}

int kerneldb_add(struct kerneldb *db, const struct record *record, struct error *err)
{
	struct kernel kernel, twin;
	const char *fault = kernel_from_record(record, &kernel);

	if (fault)
		return error_set(err, EBADMSG, "%s", fault);
	const bool has_twin =
		kernel_other_key(record->key, &db->other_key) != KERNEL_UNIQUE &&
		!kernel_from_record(&(struct record){ buffer_bytes(&db->other_key), record->value }, &twin);
	bool first = false, second = false, has_code = false;

	if (!insert(db, db->add_key, &kernel, &first) || (has_twin && !insert(db, db->add_key, &twin, &second)) ||
	    ((first || second) && db->add_code && !insert(db, db->add_code, &kernel, &has_code)))
		return fail(db->sql, db->path, err);
	db->next_id += has_code;
	db->added += first;
	return 0;
}

uint64_t kerneldb_added(const struct kerneldb *db)
{
	return db->added;
}

int kerneldb_finish(struct kerneldb **db, struct error *err)
{
	cleanup(kerneldb_close) struct kerneldb *ending = *db;

	*db = NULL;
	if (!execute(ending->sql, ending->is_new && ending->layout != KERNELDB_PLAIN
					  ? "COMMIT; PRAGMA journal_mode = WAL"
					  : "COMMIT"))
		return fail(ending->sql, ending->path, err);
	return 0;
}

/* Fills an empty database in memory with what is to stay of the one at `path`. */
static bool copy_kept(sqlite3 *rest, const char *path, enum kerneldb_layout layout, int64_t first_kept)
{
	cleanup(dbfile_finalize) sqlite3_stmt *attach = NULL, *keep = NULL;

	if (!prepare(rest, "ATTACH ? AS old", &attach))
		return false;
	sqlite3_bind_text(attach, 1, path, -1, SQLITE_STATIC);
	if (sqlite3_step(attach) != SQLITE_DONE || !prepare(rest, layouts[layout].keep, &keep))
		return false;
	sqlite3_bind_int64(keep, 1, first_kept);
	sqlite3_step(keep);
	return sqlite3_reset(keep) == SQLITE_OK && execute(rest, "DETACH old");
}

/* Deleting rows would first write as much as it frees. A backup of the rest over the database writes only the rest. */
static int replace_by_rest(sqlite3 *sql, const char *path, enum kerneldb_layout layout, int64_t first_kept,
			   struct error *err)
{
	cleanup(disconnect) sqlite3 *rest = NULL;
	char set_up[128];
	int64_t page_size;

	if (!ask(sql, "PRAGMA page_size", &page_size))
		return fail(sql, path, err);
	text_format(set_up, sizeof set_up, "PRAGMA page_size = %d; PRAGMA max_page_count = %d", (int)page_size,
		    (int)(MOST_KEPT_BYTES / page_size));
	if (!connect_to(&rest, ":memory:", SQLITE_OPEN_READWRITE, NULL) || !execute(rest, set_up) ||
	    !execute(rest, layouts[layout].schema))
		return fail(rest, path, err);
	sqlite3_backup *backup = sqlite3_backup_init(sql, "main", rest, "main");
	/* A step of no pages takes the write lock, so that MIOpen adds nothing between the copy and the backup. */
	const bool is_locked = backup && sqlite3_backup_step(backup, 0) == SQLITE_OK;
	const bool is_copied = is_locked && copy_kept(rest, path, layout, first_kept);
	const bool is_done = is_copied && sqlite3_backup_step(backup, -1) == SQLITE_DONE;

	sqlite3_backup_finish(backup);
	return is_done ? 0 : fail(is_locked && !is_copied ? rest : sql, path, err);
}

enum lookup kerneldb_shrink(const char *path, enum kerneldb_layout layout, int64_t first_kept, struct error *err)
{
	cleanup(disconnect) sqlite3 *sql = NULL;
	int64_t has_ours;

	if (!connect_to(&sql, path, SQLITE_OPEN_READWRITE, NULL) || !execute(sql, "PRAGMA synchronous = OFF") ||
	    !ask(sql, layouts[layout].has_ours, &has_ours))
		return fail(sql, path, err);
	if (has_ours && replace_by_rest(sql, path, layout, first_kept, err) < 0)
		return LOOKUP_FAILED;
	/* Only this cuts the file, and a reader may have kept an earlier call from it. */
	if (sqlite3_wal_checkpoint_v2(sql, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) != SQLITE_OK)
		return fail(sql, path, err);
	return has_ours ? LOOKUP_FOUND : LOOKUP_NONE;
}

static struct bytes column(sqlite3_stmt *row, int number)
{
	const uint8_t *data = sqlite3_column_blob(row, number);

	return (struct bytes){ data, (size_t)sqlite3_column_bytes(row, number) };
}

int kerneldb_visit(const char *path, int64_t after, kerneldb_visitor *visit, void *context, struct error *err)
{
	cleanup(disconnect) sqlite3 *sql = NULL;
	cleanup(dbfile_finalize) sqlite3_stmt *rows = NULL;
	cleanup(buffer_free) struct buffer storage = { 0 };
	enum visit wish = VISIT_MORE;
	int status = SQLITE_DONE;

	if (!connect_to(&sql, path, SQLITE_OPEN_READONLY, NULL) ||
	    !prepare(sql, "SELECT id, name, args, blob, hash, size FROM code WHERE id > ? AND name NOTNULL ORDER BY id",
		     &rows))
		return fail(sql, path, err);
	sqlite3_bind_int64(rows, 1, after);
	while (wish == VISIT_MORE && (status = sqlite3_step(rows)) == SQLITE_ROW) {
		const struct kernel kernel = { .name = column(rows, 1),
					       .arguments = column(rows, 2),
					       .blob = column(rows, 3),
					       .hash = column(rows, 4),
					       .uncompressed_size = (uint64_t)sqlite3_column_int64(rows, 5) };
		struct record record;

		if (kernel_to_record(&kernel, &storage, &record) < 0)
			return error_errno(err, ENOMEM, "cannot read %s", path);
		wish = visit(context, sqlite3_column_int64(rows, 0), &record, err);
	}
	if (wish == VISIT_FAILED)
		return -1;
	return status == SQLITE_DONE || status == SQLITE_ROW ? 0 : fail(sql, path, err);
}
