/* transfer/outbox.h: checked segments on their way from the node to the store. */
#pragma once
#include "node/child.h"
#include "node/report.h"
#include "node/rundir.h"
#include "store/follow.h"
#include "store/spool.h"

struct outbox_request {
	const struct step *step;
	const struct rundir *run;
	int64_t deadline;
};

struct outbox_result {
	char store[PATH_MAX]; /* empty if it was not reached */
	bool refused;	      /* entries were given up, as trying again would not help, and a note says why */
	struct notes notes;
};

/* Finishes `spool`, which is for that build and file, into the outbox. */
int outbox_add(const struct rundir *run, const struct build *build, const char *file, struct spool *spool,
	       struct error *err);

/* Likewise for a finished segment, at that path in work/. It stays there too, and takes its space only once. */
int outbox_link(const struct rundir *run, const struct build *build, const char *file, const char *path,
		struct error *err);

/* The size of what waits. */
static inline uint64_t outbox_bytes(const struct rundir *run)
{
	return dir_bytes(&run->outbox);
}

/* A child's work, from a `struct outbox_request` to a `struct outbox_result`: saves all that waits, kernels first.
 * What fails stays for the next call, unless it was refused. Several may run at once. */
int outbox_save(const void *request, void *result, struct error *err);

/* What a process that shares while the step runs knows and has done. */
struct outbox_sharing {
	struct store *store;
	struct follows *follows;
	struct names shown; /* the outbox's segments that others can see already, sorted */
	struct traffic traffic;
};

bool outbox_has_unshown(const struct rundir *run, const struct outbox_sharing *sharing);

/* Lets other nodes see what waits, in the same order. It all stays in the outbox, as it is not saved yet. */
int outbox_show(const struct outbox_request *request, struct outbox_sharing *sharing, struct error *err);

/* Starts outbox_save() in a store process. */
void outbox_start_save(struct child *child, const struct step *step, const struct rundir *run, int64_t deadline);

void outbox_add_to_report(const struct outbox_result *result, struct report *report);

/* The distinct entries that this run directory has brought into the store, or found to be there. */
struct counts outbox_saved(const struct rundir *run);
