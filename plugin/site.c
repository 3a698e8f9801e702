#include "site.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/settings_text.h"

static bool is_member(const struct job_user *user, gid_t group)
{
	for (int i = 0; i < user->group_count; i++)
		if (user->groups[i] == group)
			return true;
	return user->gid == group;
}

int site_check_file(const char *what, const char *path, const struct job_user *user, struct error *err)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return error_errno(err, errno, "cannot find the %s %s", what, path);
	if (!user || user->uid == geteuid() || S_ISCHR(status.st_mode))
		return 0;
	if (status.st_mode & S_IWOTH || status.st_uid == user->uid ||
	    (status.st_mode & S_IWGRP && is_member(user, status.st_gid)))
		return error_set(err, EPERM, "users can write the %s %s; an administrator must make it root's alone",
				 what, path);
	return 0;
}

int site_load(struct settings *site, int argc, char **argv, const struct job_user *user, struct error *err)
{
	/* The arguments name the file, and then rank above it. */
	settings_init(site);
	if (settings_apply_arguments(site, argc, argv, err) < 0)
		return -1;
	if (site_check_file("configuration", site->config, user, err) < 0 && err->code != ENOENT)
		return -1;
	if (settings_apply_config(site, err) < 0)
		return -1;
	return settings_apply_arguments(site, argc, argv, err);
}
