/* miopen/dbfile.h: connections to SQLite databases, and private copies of those that must not change. */
#pragma once
#include <sqlite3.h>

#include "util/fs.h"

enum dbfile_access {
	DBFILE_SHARED,	  /* with SQLite's ordinary locks */
	DBFILE_PRIVATE,	  /* nobody else has it open, so it needs no lock and no -shm, which some file systems lack */
	DBFILE_IMMUTABLE, /* it is only read, and nothing beside it is looked at or made */
};

/* Returns SQLite's status. It never creates the file. `*db` needs closing in any case. */
int dbfile_connect(sqlite3 **db, const char *path, enum dbfile_access access);

/* Also finalizes the statements that are left, and sets the pointer to NULL. */
void dbfile_close(sqlite3 **db);

static inline void dbfile_finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

/* The errno behind a status that is the fault of the machine, EAGAIN for a lock, and 0 for the file's content. */
int dbfile_errno(sqlite3 *db, int status);

/* Puts a status in words. Returns -1. */
int dbfile_error(sqlite3 *db, int status, struct error *err);

/* SQLite opens files by name only, so one in a scratch directory has a name until it is open. */
struct dbfile_scratch {
	const struct dir *dir;
	struct random_name name;
	char path[PATH_MAX];
};

struct dbfile_scratch dbfile_scratch_in(const struct dir *dir);

/* Creates the database, if `suffix` is empty, or a journal. Returns a descriptor, or -1 with errno set. */
int dbfile_scratch_create(const struct dbfile_scratch *scratch, const char *suffix);

/* Creates it as a copy of `from`, with the same holes. Fails with errno set. */
int dbfile_scratch_copy(const struct dbfile_scratch *scratch, const char *suffix, int from);

/* SQLite would apply them to any later database of that name. */
void dbfile_remove_journals(int dir_fd, const char *name);

/* Removes all of its names. An open connection goes on working. */
void dbfile_scratch_unlink(struct dbfile_scratch *scratch);

/* Makes a private copy of a database usable from a read-only directory: folds in the journals beside it, if any, and
 * leaves it in rollback mode. A file that is no sound database is left as it is. */
int dbfile_settle(const struct dir *dir, const char *name, struct error *err);
