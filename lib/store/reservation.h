/* store/reservation.h: a file in which a compaction names the segments that it is merging, so that a crowd of savers
 * divides the work. It only saves effort: nobody waits for it, nothing relies on it, and it lapses a minute after its
 * maker's last sign of life.
 *
 * It is the first free one of .miopen-cache-turn0.merge to .miopen-cache-turn3.merge, and holds up to 64 names, each
 * ended by a NUL. No other compaction starts while all four exist, or while one is empty and the shelf is not far
 * past due.
 */
#pragma once
#include "store/lease.h"

/* Tells whether another compaction may start, and takes from `segments` those that others name. Changes no file. */
bool reservation_look(const struct dir *dir, struct names *segments);

/* Likewise, but it also removes the reservations that have lapsed, and prepares ours. */
bool reservation_find(struct lease *reservation, const struct dir *dir, struct names *segments);

/* Takes the reservation that was found, which is then renewed and ended like any lease. Leaves `reservation->dir` NULL
 * if another process was quicker. */
int reservation_take(struct lease *reservation, const struct dir *dir, const struct names *segments, struct error *err);

/* Takes from `segments` those that others have named while ours was empty. Two may both yield the same. */
void reservation_yield(const struct lease *reservation, struct names *segments);
