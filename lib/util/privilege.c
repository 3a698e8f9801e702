#include "util/privilege.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "util/fs.h"
#include "util/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define OUR_CGROUP "miopen-cache"

static bool write_text(const char *directory, const char *name, const char *text)
{
	char path[PATH_MAX];
	cleanup_close int fd = -1;

	if (text_format(path, sizeof path, "%s/%s", directory, name))
		fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd >= 0 && write(fd, text, strlen(text)) > 0;
}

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
	return write_text(ours, "cgroup.procs", "0") || write_text(root, "cgroup.procs", "0");
}

int privilege_leave_job_cgroups(struct error *err)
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

static void limit(int resource, rlim_t most)
{
	struct rlimit current;

	/* Raising a hard limit takes a capability that even root may lack. */
	if (setrlimit(resource, &(struct rlimit){ most, most }) < 0 && getrlimit(resource, &current) == 0)
		setrlimit(resource, &(struct rlimit){ current.rlim_max, current.rlim_max });
}

void privilege_set_limits(void)
{
	write_text("/proc/self", "oom_score_adj", "0");
	/* The agent sleeps, but must see a program before it ends, even on a busy node. Its children go back to 0. */
	setpriority(PRIO_PROCESS, 0, -10);
#ifndef __SANITIZE_ADDRESS__
	limit(RLIMIT_AS, (rlim_t)2 << 30);
#endif
	limit(RLIMIT_CPU, 4 * 3600);
	limit(RLIMIT_CORE, 0);
	limit(RLIMIT_NOFILE, 65536);
	limit(RLIMIT_FSIZE, RLIM_INFINITY);
	/* This counts all of the user's threads on the node. The agent bounds its own children far below it. */
	limit(RLIMIT_NPROC, 1 << 18);
}

static int set_groups(const struct identity *identity)
{
	if (identity->groups)
		return setgroups(identity->group_count, identity->groups);

	const struct passwd *user = getpwuid(identity->uid);
	return user ? initgroups(user->pw_name, identity->gid) : setgroups(0, NULL);
}

int privilege_drop(const struct identity *identity, struct error *err)
{
	const uid_t uid = identity->uid;
	const gid_t gid = identity->gid;
	uid_t real, effective, saved;

	/* A slurmd that is not root runs only its own user's jobs. */
	if (geteuid() == 0 &&
	    (set_groups(identity) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0))
		return error_errno(err, errno, "cannot become user %u", uid);
	if (getresuid(&real, &effective, &saved) < 0 || real != uid || effective != uid || saved != uid ||
	    (uid != 0 && setuid(0) == 0))
		return error_set(err, EPERM, "cannot become user %u for good", uid);
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(err, errno, "cannot shield the helper");
	return 0;
}
