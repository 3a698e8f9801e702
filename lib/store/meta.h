/* store/meta.h: the small files in STORE/v1/.meta, which say how large a store is and how it is used. No entry depends
 * on them. Each is a list of lines with a checksum apiece, so damage costs only the lines that it hits. */
#pragma once
#include "store/temporary.h"

#define META_DIRECTORY ".meta"

/* Opens .meta, or with `below` a directory in it. With `make` it makes those, but never the store or its v1. */
int meta_open(const struct store *store, const char *below, bool make, struct dir *dir, struct error *err);

/* A line of fields, with tabs between them. No field may hold a control character: see text_make_printable(). */
int meta_add_line(struct buffer *content, struct error *err, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Cuts a line into exactly `count` fields. The first `number_count` must be numbers. */
bool meta_split(char *line, char **fields, size_t count, uint64_t *numbers, size_t number_count);

/* Adds the sound lines of a file, and sets `*damaged` if there is anything else in it, or nothing. */
int meta_read(const struct dir *dir, const char *name, struct names *lines, bool *damaged, struct error *err);

/* Writes a temporary, for the caller to name. */
int meta_write(struct temporary *file, const struct store *store, const struct dir *dir, const struct buffer *content,
	       struct error *err);
