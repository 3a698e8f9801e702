/* miopen/dbfile.h: SQLite's header, locks and journal, for code that handles a database as plain bytes. */
#pragma once
#include "util/fs.h"

/* The `user_version` in a database's header; 0 if it has none. */
uint32_t dbfile_mark(int fd);

/* Takes or drops what SQLite knows as the exclusive lock, without waiting. It ends with the process. */
int dbfile_lock(int fd);
void dbfile_unlock(int fd);

/* Writes a hot journal to the empty file `journal_fd`. While it lies beside a database that is not empty, SQLite's
 * next open rolls that back to the small database in `original_fd`, or to an empty one if that is -1. A journal that
 * is cut short by a kill is not hot. */
int dbfile_write_journal(int journal_fd, int original_fd);

/* Makes a private copy of a database usable from a read-only directory: folds in the -wal beside it, if any, and
 * leaves it in rollback mode. A file that is no database is left as it is. */
int dbfile_settle(const struct dir *dir, const char *name, struct error *err);
