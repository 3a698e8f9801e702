#include "node/cgroups.h"

#include <ctype.h>

#include "util/fs.h"
#include "util/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define OUR_CGROUP "miopen-cache"

/* The part of a cgroup's path at which Slurm's job begins: "/job_N", or whatever holds "/step_N". */
static char *find_job(char *path)
{
	char *job = strstr(path, "/job_"), *step = strstr(path, "/step_");

	if (job && isdigit((unsigned char)job[strlen("/job_")]))
		return job;
	return !step || step == path ? step : memrchr(path, '/', (size_t)(step - path));
}

/* A new cpuset of version 1 takes no process until it has processors and memory. */
static void inherit_setting(const char *parent, const char *ours, const char *name)
{
	cleanup(buffer_free) struct buffer value = { 0 };
	char path[PATH_MAX];

	if (text_format(path, sizeof path, "%s/%s", parent, name) && fs_read_file(AT_FDCWD, path, 1 << 16, &value) == 0)
		fs_write_setting(ours, name, (const char *)value.data);
}

/* In version 2, ours goes beside the jobs, in the subtree that systemd has left to Slurm. In version 1 Slurm removes
 * its own directories, so ours goes to the top. */
static int leave_hierarchy(const char *controllers, const char *jobs_parent, struct error *err)
{
	char parent[PATH_MAX], ours[PATH_MAX];

	if (*controllers)
		text_format(parent, sizeof parent, CGROUP_ROOT "/%s", controllers);
	else
		text_format(parent, sizeof parent, CGROUP_ROOT "%s%s",
			    access(CGROUP_ROOT "/unified", F_OK) ? "" : "/unified", jobs_parent);
	text_format(ours, sizeof ours, "%s/" OUR_CGROUP, parent);
	const bool exists = mkdir(ours, 0755) == 0 || errno == EEXIST;

	if (exists && strstr(controllers, "cpuset")) {
		inherit_setting(parent, ours, "cpuset.cpus");
		inherit_setting(parent, ours, "cpuset.mems");
	}
	if (!exists || !fs_write_setting(ours, "cgroup.procs", "0"))
		return error_errno(err, errno, "cannot leave the job's cgroup for %s", ours);
	return 0;
}

int cgroups_leave_job(struct error *err)
{
	cleanup(buffer_free) struct buffer list = { 0 };
	char *rest;

	/* A slurmd that is not root makes no cgroups, though it may itself run in a job of another Slurm. */
	if (geteuid() != 0)
		return 0;
	if (fs_read_file(AT_FDCWD, "/proc/self/cgroup", 1 << 20, &list) < 0)
		return errno == ENOENT ? 0 : error_errno(err, errno, "cannot read /proc/self/cgroup");
	/* Each line is ID:CONTROLLERS:PATH. */
	for (char *line = strtok_r((char *)list.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		char *controllers = strchr(line, ':'), *path = controllers ? strchr(++controllers, ':') : NULL;
		char *job = path ? find_job(path + 1) : NULL;

		if (!job)
			continue;
		*path++ = *job = '\0';
		if (text_starts_with(controllers, "name="))
			controllers += strlen("name=");
		if (leave_hierarchy(controllers, path, err) < 0)
			return -1;
	}
	return 0;
}
