/* store/last_size.h: how large a store was when somebody last measured it, and the `max_store` that it remembers. It is
 * one small file, so that a saver need not look at every segment. */
#pragma once
#include "store/layout.h"
#include "store/lease.h"

/* A saver may evict the kernels of its own name and of this one. */
#define COMMON_NAME "default"

struct last_size {
	bool known; /* else all is zero */
	int64_t time;
	uint64_t max_store; /* 0 if none was ever set */
	uint64_t bytes;
	uint64_t evictable; /* of those, in the kernels of the name that was asked about and of the common one */
	bool unfinished;    /* an eviction has begun and not ended well */
};

bool shelf_is_evictable(const struct shelf *shelf, const char *name);

/* `meta` is the directory of meta.h. A file that is missing or damaged is no failure. */
int last_size_read(struct last_size *last_size, const struct dir *meta, const char *name, struct error *err);

struct name_size {
	char name[STORE_NAME_SIZE];
	uint64_t bytes;
};

/* Starts as all zeroes. */
struct measurement {
	uint64_t bytes, evictable_bytes;
	struct shelves evictable;
	ARRAY(struct name_size) kernels;
};

/* Looks at every segment. What is evictable is so for a saver to `name`. */
int measurement_take(struct measurement *found, const struct store *store, const char *name, struct lease *lease,
		     struct error *err);
void measurement_free(struct measurement *found);

/* Writes `found`, with the time, `max_store` and `unfinished` of `last_size`. */
int last_size_write(const struct last_size *last_size, const struct measurement *found, const struct store *store,
		    const struct dir *meta, struct error *err);
