/* store/plan.h: which segments to compact, as a pure function of their sizes. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* `sizes` ascend. Returns how many of the smallest to merge into one: 0, or from 2 to `most`.
 *
 * It is 0 once each segment is at least twice as large as all smaller ones together, so N bytes lie in at most
 * 1 + log3(N) segments. Otherwise even the largest input is under two thirds of the output, so a byte is rewritten at
 * most log1.5(N) times. */
size_t plan_compaction(const uint64_t *sizes, size_t count, size_t most);
