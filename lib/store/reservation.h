/* store/reservation.h: a file in which a compaction names the segments that it is merging, so that a crowd of savers
 * divides the work. It only saves effort: nobody waits for it, nothing relies on it, and it lapses a minute after its
 * maker's last sign of life.
 *
 * It is the first free one of .miopen-cache-turn0.merge to .miopen-cache-turn3.merge, and holds up to 64 names, each
 * ended by a NUL. No other compaction starts while all four exist or one is empty.
 */
#pragma once
#include "util/fs.h"

/* Starts as all zeroes. */
struct reservation {
	const struct dir *dir; /* NULL unless the reservation is ours */
	char name[48];
	int64_t renewed;
};

/* Whether another compaction may start. If so, `reservation` is prepared, and `segments` has lost those that others
 * name. */
bool reservation_find(struct reservation *reservation, const struct dir *dir, struct names *segments);

/* Takes the reservation that was found. Leaves `reservation->dir` NULL if another process was quicker. */
int reservation_take(struct reservation *reservation, const struct dir *dir, const struct names *segments,
		     struct error *err);

/* Neither does anything unless the reservation is ours. reservation_renew() shows that the work goes on, and is cheap.
 */
void reservation_renew(struct reservation *reservation);
void reservation_end(struct reservation *reservation);
