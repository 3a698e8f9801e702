/* store/spool.h: takes entries in any order and makes a segment of them on local storage, in bounded memory. */
#pragma once
#include "store/cursor.h"

struct spool;

/* `scratch` must outlive the spool. */
struct spool *spool_open(const struct dir *scratch, const struct build *build, const char *file, struct error *err);

/* Copies the entry. Of several with one identity, the greatest stays. */
int spool_add(struct spool *spool, const struct entry *entry, struct error *err);

/* Writes the segment to the empty file `fd`. */
int spool_finish(struct spool *spool, int fd, struct error *err);

/* Or to a new file, which is whole before it has its name. `dir` is on the file system of `scratch`. */
int spool_save(struct spool *spool, const struct dir *dir, const char *name, struct error *err);

/* Or to a scratch file, which it opens. Another call starts over. The caller frees the cursor before the spool. */
struct cursor *spool_read(struct spool *spool, struct error *err);

/* Sets the pointer to NULL. */
void spool_free(struct spool **spool);
