/* store/meta.h: the small files in STORE/v1/.meta, which say how large a store is and how it is used. No entry depends
 * on them. Each is a list of lines with a checksum apiece, so damage costs only the lines that it hits.
 *
 *   v1/NAME/.used-BUILD       empty; see last_use.h. BUILD has 40 digits at most
 *   .meta/size                the time of the last measurement, the remembered cap or 0, the bytes, and 1 during an
 *                             eviction; then a line for each name: the bytes of its kernels, and the name
 *   .meta/voices/JOB.STEP     empty; in a step of over five nodes, the node that makes it reports its compiles.
 *                             Later ones remove it after an hour
 *   .meta/usage/new-*         the counts of one node or eviction: time, job, uid, steps, loaded, compiled, shared,
 *                             evicted, name, build, cause
 *   .meta/usage/sum-N         such lines added up, and the names of the new-* files that they include. Only the
 *                             highest N counts; whoever links it deletes those files
 *   .miopen-cache-duty*.tmp   empty; see lease.h
 *
 * A line is the XXH3_64bits of its fields in 16 hexadecimal digits, a tab, and the fields with tabs between them.
 */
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
