/* store/maintenance.h: what the operations that look after a store have in common. */
#pragma once
#include "util/fs.h"

struct maintenance {
	const struct dir *scratch; /* local; scanning and forgetting need it */
	bool dry_run;		   /* count and tell all that would be done, and change nothing */
	/* Each may be NULL. `fault` gets a line that names something bad, and `progress` the bytes of segments read
	 * since its last call: about layout_measure() in all, for a whole store. */
	void (*fault)(void *context, const char *text);
	void (*progress)(void *context, uint64_t bytes);
	void *context;
};

void maintenance_fault(const struct maintenance *maintenance, const char *text);
void maintenance_progress(const struct maintenance *maintenance, uint64_t bytes);

enum removal_outcome {
	REMOVAL_FAILED = -1,
	REMOVAL_SKIPPED, /* it was gone, or is not empty */
	REMOVAL_DONE
};

/* Removes a file, or with AT_REMOVEDIR an empty directory. */
enum removal_outcome maintenance_remove(const struct maintenance *maintenance, const struct dir *dir, const char *name,
					int flags, struct error *err);
