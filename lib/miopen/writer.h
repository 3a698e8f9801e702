/* miopen/writer.h: writes a cache file that MIOpen can use, from a stream of records, in bounded memory. */
#pragma once
#include "miopen/record.h"
#include "util/fs.h"

struct writer;

/* `fd` is an empty file, and stays the caller's. A database is left in rollback mode, as a system file must be. SQLite
 * builds it in `scratch`, so that none is live where `fd` lies. */
struct writer *writer_open(int fd, enum file_kind kind, const struct dir *scratch, struct error *err);

/* Keys must ascend strictly, in the order of bytes_compare(). A kernel is written under both of its keys. A record
 * that could not be written soundly fails with EBADMSG, and the writer remains usable. */
int writer_add(struct writer *writer, const struct record *record, struct error *err);

int writer_finish(struct writer *writer, struct error *err);

/* Sets the pointer to NULL. */
void writer_free(struct writer **writer);
