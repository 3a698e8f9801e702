/* miopen/textmerge.h: adds records to the text of a find or perf file, and leaves all other lines as they are. */
#pragma once

#include "miopen/record.h"
#include "util/array.h"

struct addition {
	struct record record;
	uint64_t generation; /* the caller's */
	bool replaces;	     /* else a record that the text has for its key stays */
	bool is_written;     /* result */
};

/* Starts as all zeroes. */
struct additions {
	struct addition *items;
	size_t count, capacity;
	uint64_t bytes;
};

/* Copies the record, which must be well-formed. Returns NULL when memory runs out. */
struct addition *additions_add(struct additions *additions, const struct record *record);
void additions_free(struct additions *additions);

/* Replaces the content of `merged`. New keys come last. Returns -1 when memory runs out. */
int textmerge(enum file_kind kind, struct bytes text, struct additions *additions, struct buffer *merged);
