/* miopen/sqlsource.h: decides which file SQLite opens for a reader, and how. */
#pragma once
#include "miopen/dbfile.h"
#include "miopen/reading.h"

struct sqlsource {
	char path[PATH_MAX];
	enum dbfile_access access;
};

/* Adds the journals to the reading's size, or stops the reading if one is unfit. Where it has to make a copy, it sets
 * `copy`, which the caller unlinks once SQLite has looked at it. */
int sqlsource_find(struct sqlsource *found, struct reading *reading, struct dbfile_scratch *copy);

/* The present size of the database and its -wal. */
uint64_t sqlsource_size(const struct reader_source *source);
