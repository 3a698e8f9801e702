/* transfer/baseline.h: what was known of each key when a cache file was filled, or last collected. */
#pragma once
#include "store/entry.h"
#include "util/fs.h"

enum baseline_state {
	BASELINE_ABSENT, /* the process got no record */
	BASELINE_GIVEN,
	BASELINE_MADE
};

struct baseline_item {
	struct digest digest; /* of the key alone */
	uint64_t generation;  /* a change gets one more */
	struct record_summary summary;
	uint64_t state; /* `enum baseline_state` */
};

/* Starts as all zeroes. */
struct baseline {
	struct baseline_item *items;
	size_t count, capacity;
	size_t sorted; /* only so many items can be found */
};

int baseline_add(struct baseline *baseline, const struct baseline_item *item, struct error *err);

/* Makes all items findable. Of those with one digest, the greatest generation stays, and then the greatest state. */
void baseline_sort(struct baseline *baseline);

const struct baseline_item *baseline_find(const struct baseline *baseline, struct digest digest);

int baseline_write(struct baseline *baseline, const struct dir *dir, const char *name, struct error *err);

/* Fills an empty baseline. */
int baseline_read(struct baseline *baseline, const struct dir *dir, const char *name, struct error *err);

void baseline_free(struct baseline *baseline);
