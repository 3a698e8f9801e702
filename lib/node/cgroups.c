#include "node/cgroups.h"

#include "util/fs.h"
#include "util/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define OUR_CGROUP "miopen-cache"

/* The part of a cgroup's path at which Slurm's job begins: "/job_N", or whatever holds "/step_N". */
static char *find_job(char *path)
{
	char *job = strstr(path, "/job_"), *step = strstr(path, "/step_");

	if (job || !step)
		return job;
	return step == path ? step : memrchr(path, '/', (size_t)(step - path));
}

/* In version 2, ours goes beside the jobs, in the subtree that systemd has left to Slurm. In version 1 Slurm removes
 * its own directories, so ours goes to the top. A controller that refuses a new group, as cpuset does, gets its root.
 */
static bool leave_hierarchy(const char *controllers, const char *jobs_parent)
{
	char root[PATH_MAX], ours[PATH_MAX];

	if (*controllers)
		text_format(root, sizeof root, CGROUP_ROOT "/%s", controllers);
	else
		text_copy(root, sizeof root,
			  access(CGROUP_ROOT "/unified", F_OK) ? CGROUP_ROOT : CGROUP_ROOT "/unified");
	text_format(ours, sizeof ours, "%s%s/" OUR_CGROUP, root, *controllers ? "" : jobs_parent);
	mkdir(ours, 0755);
	return fs_write_setting(ours, "cgroup.procs", "0") || fs_write_setting(root, "cgroup.procs", "0");
}

int cgroups_leave_job(struct error *err)
{
	cleanup(buffer_free) struct buffer list = { 0 };
	char *rest;
	int result = 0;

	if (fs_read_file(AT_FDCWD, "/proc/self/cgroup", 1 << 20, &list) < 0)
		return 0;
	/* Each line is ID:CONTROLLERS:PATH. */
	for (char *line = strtok_r((char *)list.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		char *controllers = strchr(line, ':'), *path = controllers ? strchr(++controllers, ':') : NULL;
		char *job = path ? find_job(path + 1) : NULL;

		if (!job)
			continue;
		*path++ = *job = '\0';
		if (text_starts_with(controllers, "name="))
			controllers += strlen("name=");
		if (!leave_hierarchy(controllers, path))
			result = error_errno(err, errno, "cannot leave the job's cgroup below %s", path);
	}
	return result;
}
