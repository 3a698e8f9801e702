/* store/spool.h: takes entries in any order and makes a segment of them on local storage, in bounded memory. */
#pragma once
#include "miopen/library.h"
#include "store/entry.h"
#include "util/fs.h"

struct spool;

/* `scratch` must outlive the spool. */
struct spool *spool_open(const struct dir *scratch, const struct build *build, const char *file, struct error *err);

/* Copies the entry. Of several with one identity, the greatest stays. */
int spool_add(struct spool *spool, const struct entry *entry, struct error *err);

/* Writes the segment to the empty file `fd`. */
int spool_finish(struct spool *spool, int fd, struct error *err);

/* Sets the pointer to NULL. */
void spool_free(struct spool **spool);
