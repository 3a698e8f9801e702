/* store/entry.h: a record with its history, and the orders that make merging need no clock and no lock. */
#pragma once
#include "miopen/files.h"

struct origin {
	uint64_t job; /* 0 outside Slurm */
	int64_t time; /* seconds since 1970 */
	uint32_t uid;
};

/* An entry is identified by its key and its switches. */
struct entry {
	struct record record;  /* a tombstone has an empty value */
	struct bytes switches; /* see miopen/context.h; empty for all but some find records */
	uint64_t generation;   /* from 1 */
	bool tombstone;
	struct origin origin;
};

struct digest {
	uint8_t bytes[16];
};

struct digest entry_digest(struct bytes key, struct bytes switches);

/* For qsort() and bsearch(), also of structures that start with a digest. */
static inline int entry_compare_digests(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct digest));
}

/* By key, then by switches: the order of entries in a segment. */
int entry_compare(const struct entry *a, const struct entry *b);

/* Of two entries of one identity, merging keeps the greater. A total order: the generation; then a tombstone; then a
 * find record's lower positive best time; then the value's bytes; then the earlier origin. */
int entry_rank(enum file_kind kind, const struct entry *a, const struct entry *b);

/* By time, then job, then user. */
int entry_compare_origins(const struct origin *a, const struct origin *b);
