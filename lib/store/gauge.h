/* store/gauge.h: how large a store was when somebody last measured it, and the `max_store` that it remembers. It is one
 * small file, so that a saver need not look at every segment. */
#pragma once
#include "store/duty.h"
#include "store/layout.h"

/* A saver may evict the kernels of its own name and of this one. */
#define GAUGE_COMMON_NAME "default"

struct gauge {
	bool known; /* else all is zero */
	int64_t time;
	uint64_t max_store; /* 0 if none was ever set */
	uint64_t bytes;
	uint64_t evictable; /* of those, in the kernels of the name that was asked about and of the common one */
	bool unfinished;    /* an eviction has begun and not ended well */
};

bool gauge_is_evictable(const struct shelf *shelf, const char *name);

/* `meta` is the directory of meta.h. A file that is missing or damaged is no failure. */
int gauge_read(struct gauge *gauge, const struct dir *meta, const char *name, struct error *err);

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
int gauge_measure(struct measurement *found, const struct store *store, const char *name, struct duty *duty,
		  struct error *err);
void gauge_free(struct measurement *found);

/* Writes `found`, with the time, `max_store` and `unfinished` of `gauge`. */
int gauge_write(const struct gauge *gauge, const struct measurement *found, const struct store *store,
		const struct dir *meta, struct error *err);
