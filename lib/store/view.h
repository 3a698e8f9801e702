/* store/view.h: what one cache file should hold: a store's entries above those of its seeds, under some switches. */
#pragma once
#include "store/choice.h"
#include "store/follow.h"

struct view_request {
	const struct store *store;
	const struct store *seeds; /* the first ranks highest */
	size_t seed_count;
	struct shelf shelf;
	const char *switches; /* the reader's; or NULL for an item for each key and set of switches */
	const struct dir *scratch;
	int64_t deadline;   /* of clock_ms(): how long to go on listing again while files are being lost */
	struct follow *met; /* unless NULL, is told of all that the store's indexes name, before the visitor begins */
	/* Unless NULL, kernels come newest first where not all would fit, or be read well before the deadline. Those
	 * that do not fit are then neither read nor items, but counted here; and tombstones are no items. */
	uint64_t *unread;
};

struct view_visitor {
	/* Comes before the items, and again if the reading has to start over. Gets the size of the segments, and may
	 * lower `*limit`, the bytes of keys and values that fit, from UINT64_MAX. */
	int (*begin)(void *context, uint64_t bytes, uint64_t *limit, struct error *err);
	/* Keys ascend, but see `unread`. */
	int (*item)(void *context, const struct view_item *item, struct error *err);
	/* Gets a line that names a damaged segment, or a seed that could not be read. */
	void (*damage)(void *context, const char *text);
	void *context;
};

/* Reads each segment once, front to back. A shelf that does not exist is empty. */
int view_read(const struct view_request *request, const struct view_visitor *visitor, struct error *err);
