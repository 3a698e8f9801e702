#include "store/plan.h"

size_t plan_compaction(const uint64_t *sizes, size_t count, size_t most)
{
	uint64_t smaller = 0;
	size_t chosen = 0;

	for (size_t i = 0; i < count && i < most; i++) {
		if (sizes[i] / 2 < smaller)
			chosen = i + 1;
		smaller = sizes[i] > UINT64_MAX - smaller ? UINT64_MAX : smaller + sizes[i];
	}
	return chosen;
}
