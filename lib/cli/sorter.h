/* cli/sorter.h: gathers the entries of one cache file from any sources, and gives the greatest of each in order. */
#pragma once
#include "miopen/reader.h"
#include "store/cursor.h"
#include "store/spool.h"

struct sorter {
	const struct dir *scratch;
	struct spool *spool;
	int fd;
};

#define SORTER_CLOSED \
	{ \
		.fd = -1 \
	}

int sorter_open(struct sorter *sorter, const struct dir *scratch, const struct build *build, const char *file,
		struct error *err);

/* Ends the adding, and may be called again to start over. The caller frees the cursor. */
struct cursor *sorter_read(struct sorter *sorter, struct error *err);

/* Moves to the next whole entry. */
enum lookup sorter_next(struct cursor *cursor, struct error *err);
void sorter_free(struct sorter *sorter);

/* Visits a file that MIOpen or a person wrote, with the -wal or -journal beside it. Nothing there changes. */
int sorter_visit_file(const struct sorter *sorter, const char *path, enum file_kind kind,
		      const struct reader_visitor *visitor, struct error *err);
