/* node/rundir.h: a step's directory on the node, LOCAL/miopen-cache.UID.JOB.STEP.RANDOM. The user can write there, so
 * only their own processes open it, and all that is read from it is bounded and checked.
 *
 *   settings     the user's keys, for whoever finishes the step
 *   socket       the agent's; protocol/hello.h has the requests, and names more of what is here
 *   RANDOM/      the shim
 *   processes/   a directory for each process that uses MIOpen
 *   caches/      one for each task and worker: the paths that are exported
 *   work/        the node's stock and its inbox, and what the report counts
 *   outbox/      checked segments that are not in the store yet
 */
#pragma once
#include "node/step.h"
#include "protocol/hello.h"

#define RUNDIR_SETTINGS "settings"

struct rundir {
	struct dir local, top, work, outbox;
	char name[NAME_MAX + 1];
	int lock_fd; /* a live step holds the lock */
};

#define RUNDIR_CLOSED ((struct rundir){ .local.fd = -1, .top.fd = -1, .work.fd = -1, .outbox.fd = -1, .lock_fd = -1 })
#define cleanup_rundir cleanup(rundir_close)

/* What a child needs to work in the directory: all but the lock. */
#define RUNDIR_FDS(run) (run)->local.fd, (run)->top.fd, (run)->work.fd, (run)->outbox.fd

/* Makes and locks it in the first of the site's `local` directories where that works. */
int rundir_create(struct rundir *run, const struct step *step, struct error *err);

/* Opens and locks one of the user's that exists. Fails with EWOULDBLOCK while its step lives. */
int rundir_adopt(struct rundir *run, const struct dir *local, const char *name, struct error *err);

/* Replaces the user's keys in `step`, and what their templates need, with those of the directory's own step. */
int rundir_read_settings(const struct rundir *run, struct step *step, struct error *err);

/* "miopen-cache.UID.", then "JOB." and "STEP." where these are not NULL. */
struct rundir_prefix {
	char text[96];
};
struct rundir_prefix rundir_prefix(const char *job, const char *step_name);

/* Opens a directory only if it is the user's and closed to all others. */
int rundir_open_own(struct dir *dir, const struct dir *local, const char *name, struct error *err);

/* Removes whatever has that name, if it belongs to the user. */
void rundir_remove_if_own(const struct dir *local, const char *name);

/* Waits for a lock of that name in work/, and returns the descriptor that holds it, or -1. */
int rundir_lock(const struct rundir *run, const char *name);

/* Adds to a file in work/. */
int rundir_append(const struct rundir *run, const char *name, const void *data, size_t size);

void rundir_close(struct rundir *run);
