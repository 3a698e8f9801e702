/* store/compact.h: merges a shelf's segments, so that their number stays small. Any number may run at once.
 *
 * A writer compacts a shelf on which it sees 16 segments, or 8 that no compaction made. plan.h chooses the inputs, and
 * reservation.h divides them among a crowd. A compaction that finds an input gone before its rename drops its output,
 * which would only be a duplicate. The output's name is "m", the number of bits in its size as two decimal digits, and
 * 29 random digits.
 */
#pragma once
#include "store/layout.h"
#include "store/maintenance.h"

struct compact_result {
	uint64_t merged;      /* segments deleted */
	uint64_t written;     /* bytes */
	uint64_t temporaries; /* stale ones removed */
};

/* Whether a shelf with so many segments is worth a call of compact_shelf(). */
bool compact_is_due(size_t segments);

/* Whether the shelf is due by the segments that no compaction is at. A compaction looks at the shelf again
 * after it has ended its reservation, so a writer who asks after adding a segment is never overlooked. */
bool compact_is_wanted(const struct dir *dir);

/* Merges until the segments' sizes are geometric or, with `fully`, until one is left. Removes stale temporaries.
 * Without `fully` it leaves alone what other compactions are at. */
int compact_shelf(struct store *store, const struct shelf *shelf, bool fully, struct compact_result *result,
		  struct error *err);

/* The same with a dry run, progress, and the names of damaged segments, which it leaves as they are. */
int compact_with(struct store *store, const struct shelf *shelf, bool fully, const struct maintenance *maintenance,
		 struct compact_result *result, struct error *err);
