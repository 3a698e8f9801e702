/* miopen/reading.h: what the readers of all kinds of file share during one reader_visit(). */
#pragma once
#include "miopen/reader_source.h"

struct reading {
	const struct reader_source *source;
	const struct reader_visitor *visitor;
	struct error *err;
	uint64_t size; /* of the file and its journals */
	int64_t last_row;
	uint64_t faults;
	bool stopped; /* the rest of the file is damage, and has been named */

	/* The hashes of the keys that were seen, in an open table where 0 is a free slot. */
	uint64_t *seen;
	size_t seen_count, seen_capacity;
	uint64_t seed;
};

/* Names damage. The text follows the file's path and a colon. */
void reading_damage(struct reading *reading, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Names why no more is read, and returns 0. */
int reading_stop(struct reading *reading, const char *why);

/* Says that the file cannot be read, because of `code`. Returns -1. */
int reading_fail(struct reading *reading, int code);

enum key_state {
	KEY_FAILED = -1,
	KEY_SKIPPED, /* it was seen before, or there are too many */
	KEY_NEW
};

enum key_state reading_add_key(struct reading *reading, struct bytes key);

/* Both give a record to the visitor; the second only if its key is new. */
int reading_give(struct reading *reading, const struct record *record);
int reading_give_once(struct reading *reading, const struct record *record);

void reading_end(struct reading *reading);

/* The readers of a regular file that is not empty. */
int reader_kernels(struct reading *reading);
int reader_perf(struct reading *reading);
int reader_find_text(struct reading *reading);
int reader_perf_text(struct reading *reading);
