/* store/compact.h: merges a shelf's segments, so that their number stays small. Any number may run at once. */
#pragma once
#include "store/layout.h"
#include "store/upkeep.h"

struct compact_result {
	uint64_t merged;      /* segments deleted */
	uint64_t written;     /* bytes */
	uint64_t temporaries; /* stale ones removed */
};

/* Whether a shelf with so many segments is worth a call of compact_shelf(). */
bool compact_is_due(size_t segments);

/* Merges until the segments' sizes are geometric or, with `fully`, until one is left. Removes stale temporaries.
 * Without `fully` it stands back while another compaction is at work, unless the shelf is far too crowded. */
int compact_shelf(struct store *store, const struct shelf *shelf, bool fully, struct compact_result *result,
		  struct error *err);

/* The same with a dry run, progress, and the names of damaged segments, which it leaves as they are. */
int compact_with(struct store *store, const struct shelf *shelf, bool fully, const struct upkeep *upkeep,
		 struct compact_result *result, struct error *err);
