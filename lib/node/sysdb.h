/* node/sysdb.h: stages a system directory once for all of a job's steps on a node, in
 * LOCAL/miopen-cache.UID.JOB.sysdb.N */
#pragma once
#include "node/report.h"
#include "node/rundir.h"

struct sysdb_request {
	const struct step *step;
	const struct rundir *run;
	const char *source;
};

struct sysdb_result {
	char path[PATH_MAX];
	uint64_t bytes;
};

/* A child's work: from a `struct sysdb_request` to a `struct sysdb_result`. */
int sysdb_stage(const void *request, void *result, struct error *err);

bool sysdb_is_shared_dir(const char *name);

/* Unless its job is known to be over, only once it has lain unused for longer than jobs run. */
void sysdb_remove_shared_dir(const struct dir *local, const char *name, bool job_is_over);
