/* util/progress.h: a bar on standard error, drawn only on a terminal and once the work has proved long. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* All zeroes is one that never draws. */
struct progress {
	const char *label;
	uint64_t done, total; /* bytes */
	int64_t next_draw;
	bool on_terminal, drawn;
};

void progress_start(struct progress *progress, const char *label, uint64_t total);
void progress_add(struct progress *progress, uint64_t bytes);

/* Takes the bar off the screen, as must be done before any other output. More progress brings it back. */
void progress_clear(struct progress *progress);
