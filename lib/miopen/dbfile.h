/* miopen/dbfile.h: SQLite's header, locks and journal, for code that handles a database as plain bytes. */
#pragma once
#include "util/fs.h"

/* Where things are in the header, all of them big-endian: https://www.sqlite.org/fileformat2.html */
enum {
	DBFILE_PAGE_SIZE_AT = 16,
	DBFILE_MODE_AT = 18,
	DBFILE_CHANGES_AT = 24,
	DBFILE_PAGE_COUNT_AT = 28,
	DBFILE_MARK_AT = 60,
	DBFILE_COUNT_VALID_AT = 92,
	DBFILE_HEADER_SIZE = 100,
};

/* SQLite locks the bytes from here on, so the page that holds them is never used. */
enum {
	DBFILE_LOCK_OFFSET = 1 << 30,
	DBFILE_LOCK_SIZE = 512
};

/* Makes the header of a new database. */
void dbfile_make_header(uint8_t header[DBFILE_HEADER_SIZE], uint32_t page_size, uint32_t page_count, uint32_t mark,
			bool wal_mode);

/* The `user_version` in a database's header; 0 if it has none. */
uint32_t dbfile_mark(int fd);

/* Takes or drops what SQLite knows as the exclusive lock, without waiting. It ends with the process, or when
 * the process closes any descriptor of that file. */
int dbfile_lock(int fd);
void dbfile_unlock(int fd);

/* Writes a hot journal to the empty file `journal_fd`. While it lies beside a database that is not empty, SQLite's
 * next open rolls that back to the small database in `original_fd`, or to an empty one if that is -1. A journal that
 * is cut short by a kill is not hot. */
int dbfile_write_journal(int journal_fd, int original_fd);

/* Sets the mark, and WAL or rollback mode, in the header of a database that nobody has open. */
int dbfile_stamp(int fd, uint32_t mark, bool wal_mode);

/* The size that a database's header claims, or 0. */
uint64_t dbfile_claimed_size(int fd);

/* Returns 1, and the size that the database had before, if the journal is hot; 0 if it is not; or -1. */
int dbfile_journal_is_hot(int journal_fd, uint64_t *original_size);

/* Undoes in `fd` what a hot journal records. Unlike SQLite, it follows no path that the journal names. */
int dbfile_roll_back(int fd, int journal_fd);

/* Makes a private copy of a database usable from a read-only directory: folds in the -wal beside it, if any, and
 * leaves it in rollback mode. A file that is no database is left as it is. */
int dbfile_settle(const struct dir *dir, const char *name, struct error *err);
