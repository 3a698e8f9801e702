/* store/publish.h: adds local segments to a store, with no lock and no wait for another writer. */
#pragma once
#include "store/entry.h"
#include "store/layout.h"

struct publish_request {
	struct store *store;
	const char *name;
	const int *sources; /* local segments of one build and file, which their headers name; they stay the caller's */
	size_t source_count;
	uint64_t max_store; /* UINT64_MAX for no cap. A segment of nothing but tombstones is exempt */
	const struct dir *scratch;
	int64_t deadline; /* as in view.h */
	/* Unless NULL, called once all is durable, for each entry that the store now has at that very generation and
	 * with the same tombstone flag, whoever wrote it. */
	void (*saved)(void *context, struct digest digest);
	void *context;
};

struct publish_result {
	struct shelf shelf;
	uint64_t written;    /* entries in the segment that this call added */
	uint64_t present;    /* left out: the store had them at that generation */
	uint64_t superseded; /* left out: the store had something later */
	uint64_t bytes;	     /* added to the store */
	uint64_t damaged;    /* sources of which only the sound entries, if any, were taken */
	bool crowded;	     /* the shelf is due for compaction */
};

/* Merges the sources, leaves out what the store soundly has at the same generation or above (but a tombstone beats a
 * live entry of its generation), and gives the rest its place. Readers see all of it or none, through any kill. After a
 * failure a retry is safe. Fails with EFBIG if it would pass `max_store`, and with EBADMSG if no source is a segment.
 */
int publish(const struct publish_request *request, struct publish_result *result, struct error *err);
