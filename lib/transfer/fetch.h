/* transfer/fetch.h: reads all that the store and the seeds have for one build into the node's stock. What it has by the
 * deadline is there by then, and the rest follows through the inbox. */
#pragma once

#include "transfer/process.h"

struct fetch_request {
	const struct step *step;
	const struct rundir *run;
	const char *process;	       /* the first that needs it */
	const struct profile *profile; /* and its profile */
	bool has_seeds;		       /* an earlier fetch has read them, and only the store failed */
	int64_t deadline;	       /* at which the processes go on with what there is */
};

struct fetch_result {
	struct counts entries;
	bool is_late; /* not all was there by the deadline */
	struct error store_error;
	struct note cold; /* why kernels are missing, if they are */
	struct notes notes;
	char details[4096]; /* lines for report=verbose */
};

/* A child's work: from a `struct fetch_request` to a `struct fetch_result`. */
int fetch_build(const void *request, void *result, struct error *err);
