/* miopen/sqlfile.h: a connection of SQLite to descriptors. It opens no path, makes no file and takes no lock. */
#pragma once
#include <sqlite3.h>
#include <stdbool.h>

#include "util/error.h"

enum sqlfile_access {
	SQLFILE_READ,  /* pages that a truncated file has lost are corrupt, and the others can be read */
	SQLFILE_WRITE, /* for a private file. There is no journal, so it needs `PRAGMA journal_mode = OFF` */
};

struct sqlfile;

/* The descriptors stay the caller's. `wal_fd` may be -1, and is only ever read. */
struct sqlfile *sqlfile_open(int fd, int wal_fd, enum sqlfile_access access, struct error *err);

sqlite3 *sqlfile_db(const struct sqlfile *file);

/* Whether `status` is the fault of the machine, and not of the file's content. */
bool sqlfile_is_failure(const struct sqlfile *file, int status);

/* Puts a status of SQLite in words, with the errno behind it. Returns -1. */
int sqlfile_error(const struct sqlfile *file, int status, struct error *err);

/* Finalizes the statements that are left, and sets the pointer to NULL. */
void sqlfile_close(struct sqlfile **file);
