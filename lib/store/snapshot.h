/* store/snapshot.h: opens every segment of a shelf once, while others add, merge and delete them. */
#pragma once
#include "store/follow.h"
#include "store/merge.h"

struct snapshot {
	const struct dir *dir;
	const struct shelf *shelf;
	const struct names *skip; /* NULL, or segments not to open */
	int64_t deadline;
	/* May take the cursor over. If it fails with ESTALE, so does the snapshot, and the caller starts over. */
	int (*segment)(void *context, struct cursor **cursor, struct error *err);
	/* Unless NULL, gets a segment that is world-writable, which otherwise fails the snapshot. */
	void (*refused)(void *context, const struct error *why);
	void *context;

	struct names *faults; /* NULL, or gets a line for each that stays listed but is not there */
};

/* The visited segments hold all that the shelf held at the start. */
int snapshot_take(struct snapshot *snapshot, struct error *err);

/* Adds a snapshot of the merge's shelf, if there is such a shelf, to the merge. `met`, unless NULL,
 * is told of all that the indexes name. */
int snapshot_merge(const struct store *store, struct merge *merge, struct follow *met, int64_t deadline,
		   struct error *err);
