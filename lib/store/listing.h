/* store/listing.h: one look at a shelf's names, at a cost that does not grow with a crowd of writers. */
#pragma once
#include "store/segment.h"
#include "util/fs.h"

enum {
	/* About what one request to a file server brings. */
	LISTING_MOST_NAMES = 512
};

struct listing {
	struct names segments; /* those that compactions made come first, from large to small */
	bool cut;	       /* the shelf has more names */
};

#define cleanup_listing cleanup(listing_free)

/* Replaces what `listing` held. A directory that was removed is empty. */
int listing_take(const struct dir *dir, struct listing *listing, struct error *err);

/* A random name for a compaction's output, from which a listing can tell roughly how large it is. */
struct segment_name listing_merged_name(uint64_t size);

bool listing_is_merged(const char *name);

void listing_free(struct listing *listing);
