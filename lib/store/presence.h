/* store/presence.h: finds out which of some entries a shelf has already, from its indexes and the entries hit. */
#pragma once
#include "store/cursor.h"

/* From the weakest reason to leave an entry out to the strongest. */
enum presence {
	PRESENCE_ABSENT,    /* or what the shelf has would lose to the entry */
	PRESENCE_SAME,	    /* or as good: the same kernel, or a find record that differs by noise or is better */
	PRESENCE_OUTRANKED, /* another tuning of its generation, which a merge prefers */
	PRESENCE_LATER
};

struct sought {
	struct digest digest;
	uint64_t generation;
	bool tombstone;
	enum presence presence;
	struct buffer value; /* of a record; all kernels of one key are alike */
};

struct search {
	struct sought *items;
	size_t count, capacity;
	enum file_kind kind;
};

/* Adds the cursor's current entry. */
int presence_add(struct search *search, const struct cursor *at, struct error *err);

/* Must come after the last presence_add(), and before the others. */
void presence_sort(struct search *search);

const struct sought *presence_find(const struct search *search, struct digest digest);

/* Raises `presence` by what the segment soundly has. */
int presence_search(struct search *search, struct cursor *cursor, struct error *err);

size_t presence_count(const struct search *search, enum presence presence);

void presence_free(struct search *search);
