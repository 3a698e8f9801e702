/* node/rundir.h: a step's directory on the node, LOCAL/miopen-cache.UID.JOB.STEP.RANDOM. The user can write there, so
 * only their own processes open it, and all that is read from it is bounded and checked.
 *
 *   settings     the user's keys, for whoever finishes the step
 *   socket       where `miopen-cache exec` asks for a cache
 *   caches/      a directory for each task and worker: the only paths that are exported
 *   work/        images, baselines, ledgers, claims on space, and what the report counts
 *   outbox/      checked segments that are not in the store yet
 */
#pragma once
#include "node/step.h"

#define RUNDIR_SETTINGS "settings"
#define RUNDIR_SOCKET "socket"
/* Exists in `strict`, where a worker that cannot reach the agent must not make itself an unguarded cache. */
#define RUNDIR_STRICT "strict"
/* In work/: the name of each cache that the step has had, ended by a NUL. MIOpen names its lock files after them. */
#define RUNDIR_CACHE_NAMES "cache-names"

/* In work/: a `struct process` for each task. */
#define RUNDIR_TASKS "tasks"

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

/* The name of a numbered file in work/, such as "image.3". */
struct work_name {
	char text[40];
};
struct work_name rundir_work_name(const char *kind, uint32_t number);

/* Adds to a file in work/. */
int rundir_append(const struct rundir *run, const char *name, const void *data, size_t size);

void rundir_close(struct rundir *run);
