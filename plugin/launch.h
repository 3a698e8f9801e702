/* plugin/launch.h: starts the helper, out of reach of the signals that Slurm sends to slurmstepd's children. */
#pragma once
#include <stdint.h>

#include "site.h"

/* What the helper is told. */
struct launch {
	struct settings settings;
	struct job_user user;
	uint32_t job, node, nodes, tasks, array_jobs;
	char step[16];
	bool by_default;
	char account[256], partition[256], directory[PATH_MAX], own_records[PATH_MAX];
};

/* `role` is one of those in cli/helper.h, and `mounts_fd` may be -1. Returns our end of the control socket. */
int launch_helper(const struct launch *launch, const char *role, int mounts_fd, struct error *err);

/* The clock_ms() until which an answer is awaited from now. */
int64_t launch_deadline(const struct launch *launch);
