/* store/publish.h: adds local segments to a store, with no lock and no wait for another writer. */
#pragma once
#include "store/follow.h"
#include "store/room.h"

struct publish_request {
	struct store *store;
	const char *name;
	const int *sources; /* local segments of one build and file, which their headers name; they stay the caller's */
	size_t source_count;
	struct room_terms room;
	const struct dir *scratch;
	int64_t deadline; /* as in view.h */
	/* Unless NULL, called once all is durable, for each entry that the store now has at that very generation and
	 * with that value or one as good, whoever wrote it. */
	void (*saved)(void *context, struct digest digest);
	void *context;
};

struct publish_result {
	struct shelf shelf;
	uint64_t written;    /* entries in the segment that this call added */
	uint64_t present;    /* left out: the store had them at that generation */
	uint64_t outranked;  /* left out: the store had another tuning of that generation, which a merge prefers */
	uint64_t superseded; /* left out: the store had something later */
	uint64_t bytes;	     /* added to the store */
	uint64_t damaged;    /* sources of which only the sound entries, if any, were taken */
	bool crowded;	     /* the shelf wants a compaction */
};

/* Merges the sources, leaves out what would change nothing in a merge with the shelf, and adds the rest.
 * It opens a bounded number of segments, so on a crowded shelf it may write duplicates. Readers see all of it or none,
 * through any kill. After a failure a retry is safe. It is a refusal if there is no room, or no source is a segment. */
int publish(const struct publish_request *request, struct publish_result *result, struct error *err);

/* Shows the sources to the followers of `follow`'s shelf in the fewest operations: it leaves out only what `follow` has
 * met, and does not sync the shelf. So nothing is saved until publish() has had the same sources. */
int publish_live(const struct publish_request *request, struct follow *follow, struct traffic *traffic,
		 struct publish_result *result, struct error *err);
