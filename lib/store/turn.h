/* store/turn.h: a file in which a compaction names the segments that it is merging, so that a crowd of savers divides
 * the work. It only saves effort: nobody waits for it, nothing relies on it, and it lapses a minute after its maker's
 * last sign of life. */
#pragma once
#include "util/fs.h"

/* Starts as all zeroes. */
struct turn {
	const struct dir *dir; /* NULL unless the turn is ours */
	char name[48];
	int64_t renewed;
};

/* Whether another compaction may start. If so, `turn` is prepared, and `segments` has lost those that others name. */
bool turn_find(struct turn *turn, const struct dir *dir, struct names *segments);

/* Takes the turn that was found. Leaves `turn->dir` NULL if another process was quicker. */
int turn_take(struct turn *turn, const struct dir *dir, const struct names *segments, struct error *err);

/* Neither does anything unless the turn is ours. turn_renew() shows that the work goes on, and is cheap. */
void turn_renew(struct turn *turn);
void turn_end(struct turn *turn);
