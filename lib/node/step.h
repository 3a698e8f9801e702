/* node/step.h: one step on one node, as the helper knows it. */
#pragma once
#include "store/entry.h"
#include "util/settings.h"
#include "util/template.h"

struct step {
	struct settings settings; /* `mode` is the one in force */
	struct template_context context;
	char job[40];  /* Slurm's job id, or a random word for `miopen-cache run` */
	char name[16]; /* "0", "batch", "run" */
	char host[65];
	char own_records[PATH_MAX];  /* the MIOPEN_USER_DB_PATH that the step began with, or empty */
	unsigned node, nodes, tasks; /* this node's number; the step's nodes; its tasks here */
	uint64_t crowd, position; /* the agents that use the store together, as far as Slurm tells; this one's number */
	bool by_default; /* the site's `default` chose the mode, so the user expects neither delay nor complaint */
	int observer_fd; /* above 0: gets a `struct process_record` for each hello */
	bool owns_job;	 /* no epilog follows, so what a job's steps share ends with this one */
};

/* Fills in what the process itself tells: user, group, home and host. */
void step_identify(struct step *step);

/* This is number `member` of the step's `members` agents, in a job of an array of `array_jobs`. 0 counts as 1. */
void step_set_crowd(struct step *step, uint64_t members, uint64_t member, uint64_t array_jobs);

/* The clock_ms() at which a wait for the store that starts now must end. */
int64_t step_deadline(const struct step *step);

/* The origin of an entry that is learned now. */
struct origin step_origin(const struct step *step);

/* Whether running processes get what the node's others learn. */
static inline bool step_shares(const struct step *step)
{
	return mode_warms(step->settings.mode) && step->settings.share != SHARE_NONE;
}

/* Whether they also get what other nodes and jobs learn. */
static inline bool step_follows(const struct step *step)
{
	return mode_warms(step->settings.mode) && step->settings.share == SHARE_ALL;
}

/* Whether the caches that the tasks' variables name are warmed and saved, for programs without the shim. */
static inline bool step_warms_task_caches(const struct step *step)
{
	return mode_warms(step->settings.mode) && *step->settings.library &&
	       (!*step->settings.sysdb || !step->settings.shim);
}

static inline bool step_is(const struct step *step, enum mode mode)
{
	return step->settings.mode == mode;
}
