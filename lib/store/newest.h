/* store/newest.h: which entries to serve when not all fit: the newest, chosen from the indexes alone. */
#pragma once
#include "store/merge.h"

struct newest {
	uint64_t left;	    /* of the limit */
	int64_t oldest;	    /* entries from before this time do not fit */
	uint64_t left_then; /* for those of that very time */
};

/* Takes entries of any age, as they come, up to the limit. */
static inline struct newest newest_all(uint64_t limit)
{
	return (struct newest){ .left = limit, .oldest = INT64_MIN, .left_then = limit };
}

/* Narrows that to the newest. `layers` have not been read yet, and an earlier one hides a later. Entries under switches
 * count only if `switched`. If reading a layer fails, `*culprit` says which. */
int newest_plan(struct newest *newest, struct merge *layers, size_t count, bool switched, size_t *culprit,
		struct error *err);

struct newest_visitor {
	int (*entry)(void *context, const struct entry *entry, size_t layer, struct error *err);
	void *context;
	uint64_t left_out; /* result */
};

enum newest_outcome {
	NEWEST_FAILED = -1,
	NEWEST_UNREAD, /* no entry has been read, as an index is damaged */
	NEWEST_READ
};

/* Reads the live entries that fit, the newest first, in batches that grow. The others it does not read. */
enum newest_outcome newest_read(struct merge *layers, size_t count, uint64_t limit, struct newest_visitor *visitor,
				size_t *culprit, struct error *err);

/* Whether the entry fits, in which case it is counted. The limit holds even where an index was damaged. */
bool newest_take(struct newest *newest, const struct entry *entry);
