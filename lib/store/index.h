/* store/index.h: searches or walks a segment's index, a stretch of blocks at a time. A damaged block counts as empty,
 * and the cursor as damaged. */
#pragma once
#include "store/cursor.h"

struct index {
	struct cursor *cursor;
	uint64_t blocks;
	uint64_t stretch; /* blocks in one read */
	uint8_t *data;
	uint64_t first, held; /* the blocks in `data` */
	size_t data_size;
	uint64_t checked; /* 1 + the block that was last found sound */
	uint64_t position;
};

#define cleanup_index cleanup(index_free)

/* `lookups` says how many digests will be sought, in ascending order: for many, the reads are few and large. */
struct index index_open(struct cursor *cursor, size_t lookups);

/* Both set `item` if they find one. index_next() goes through all items in order. */
enum lookup index_find(struct index *index, struct digest digest, struct segment_item *item, struct error *err);
enum lookup index_next(struct index *index, struct segment_item *item, struct error *err);

/* Also takes one that is all zeroes. */
void index_free(struct index *index);

struct items {
	struct segment_item *items;
	size_t count, capacity;
};

#define cleanup_items cleanup(items_free)

int items_add(struct items *items, const struct segment_item *item, struct error *err);
void items_free(struct items *items);

/* Reads the entries that some items of the cursor's index promise, front to back and in few reads, and shows `visit`
 * those that are sound. It sorts the items. */
int items_read(struct items *wanted, struct cursor *cursor,
	       int (*visit)(void *context, const struct cursor *at, struct error *err), void *context,
	       struct error *err);
