/* store/presence.h: finds out which of some entries a shelf has already, from its indexes and the entries hit. */
#pragma once
#include "store/cursor.h"

enum presence {
	PRESENCE_ABSENT,
	PRESENCE_SAME,
	PRESENCE_LATER
};

struct sought {
	struct digest digest;
	uint64_t generation;
	bool tombstone;
	enum presence presence;
};

struct search {
	struct sought *items;
	size_t count, capacity;
};

/* Must come before the others. */
void presence_sort(struct search *search);

const struct sought *presence_find(const struct search *search, struct digest digest);

/* Raises `presence` for each entry that the segment soundly has at the same generation or above. */
int presence_search(struct search *search, struct cursor *cursor, struct error *err);

size_t presence_count(const struct search *search, enum presence presence);
