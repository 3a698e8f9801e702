#include "util/privilege.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "util/fs.h"

static void limit(int resource, rlim_t most)
{
	struct rlimit current;

	/* Raising a hard limit takes a capability that even root may lack. */
	if (setrlimit(resource, &(struct rlimit){ most, most }) < 0 && getrlimit(resource, &current) == 0)
		setrlimit(resource, &(struct rlimit){ current.rlim_max, current.rlim_max });
}

void privilege_set_limits(void)
{
	fs_write_setting("/proc/self", "oom_score_adj", "0");
	/* The agent mostly sleeps, but programs wait for its answers, even on a busy node. Its children go back to 0.
	 */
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
