/* transfer/give_kernels.h: lets a process have the stock's kernels: as its system database, or else as copies in its
 * own. */
#pragma once

#include "node/space.h"
#include "transfer/process.h"

/* What the processes of one round have in common. Starts as all zeroes but for its first three fields. */
struct giving {
	const struct step *step;
	const struct rundir *run;
	struct space *space;

	/* A private database that was just made and is not in use yet, so that the next can be a copy of it. */
	struct {
		char kernels[PATH_MAX], path[PATH_MAX];
		int64_t last;
	} model;
	struct counts shared;
	struct notes notes;
	bool has_more; /* another round has more to give */
};

/* For a process that waits for its answer, to which it may add ANSWER_SYSTEM. LOOKUP_NONE if it has no kernels. */
enum lookup give_first_kernels(struct giving *giving, struct process *process, int64_t deadline, struct error *err);
/* For one that runs. */
enum extent give_more_kernels(struct giving *giving, const struct process *process, struct error *err);
