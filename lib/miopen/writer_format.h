/* miopen/writer_format.h: what writer.c needs of each kind of file. */
#pragma once
#include "miopen/dbfile.h"
#include "miopen/record.h"

/* Each format's state starts with this, and is zeroed beyond it. */
struct writer {
	const struct writer_format *format;
	int fd;
	enum file_kind kind;
	const struct dir *scratch;
	int database_fd;	/* of the file there, or -1 */
	struct buffer last_key; /* of the last record that was added */
	uint64_t count;
	struct error failure; /* once its code is set, the file is beyond repair */
};

/* A failure's text is its cause alone. */
struct writer_format {
	size_t state_size;
	/* Fails with EBADMSG only if it has changed nothing. */
	int (*add)(struct writer *writer, const struct record *record, struct error *err);
	int (*finish)(struct writer *writer, struct error *err);
	void (*release)(struct writer *writer);
};

extern const struct writer_format writer_kernels, writer_perf, writer_find_text, writer_perf_text;

/* Both return -1: the one for an unsound record, the other for a failure that errno tells. */
int writer_refuse(struct error *err, const char *fault);
int writer_fail(struct error *err);

/* SQLite builds a database as a scratch file, which the first makes and the second copies to `fd`. */
int writer_create_database(struct writer *writer, const struct dbfile_scratch *scratch, struct error *err);
int writer_copy_database(const struct writer *writer, struct error *err);
