/* miopen/writer.h: writes a cache file that MIOpen can use, from a stream of records, in bounded memory. */
#pragma once
#include "miopen/record.h"
#include "util/fs.h"

/* No line of a text file crosses a multiple of this, unless it is longer; such a line has its pages to itself. */
enum {
	WRITER_TEXT_PAGE = 4096
};

/* The longest `guard`, in bytes. */
enum {
	WRITER_MAX_GUARD = 1500
};

struct writer_options {
	enum file_kind kind;
	const struct dir *scratch; /* where SQLite may build a file */
	const char *guard;	   /* kernels: if set, a trigger aborts every insert with this message */
	uint32_t mark;		   /* databases: the `user_version`, which tells our file from one copied over it */
	bool padded;		   /* text: keep to WRITER_TEXT_PAGE, with empty lines */
	bool compact;		   /* kernels: small pages, which are slower to write but waste less in a small file */
	bool read_only;		   /* databases: rollback mode, as a system file needs, in place of MIOpen's WAL mode */
};

struct writer;

/* `fd` is an empty file, and stays the caller's. */
struct writer *writer_open(int fd, const struct writer_options *options, struct error *err);

/* Keys must ascend strictly, in the order of bytes_compare(). Kernels get the ids 1, 2, 3 and so on. A record that
 * could not be written soundly fails with EBADMSG, and the writer remains usable. */
int writer_add(struct writer *writer, const struct record *record, struct error *err);

/* An upper bound on the file's size if it were finished now. */
uint64_t writer_size(const struct writer *writer);

int writer_finish(struct writer *writer, struct error *err);

/* Sets the pointer to NULL. */
void writer_free(struct writer **writer);
