/* plugin/site.h: the site's settings, from plugstack.conf and the file that it names. */
#pragma once
#include <sys/types.h>

#include "util/settings.h"

/* Whom a job runs as. */
struct job_user {
	uid_t uid;
	gid_t gid;
	gid_t *groups; /* Slurm's memory; NULL where it does not tell */
	int group_count;
};

/* `user` is NULL where no job is concerned. */
int site_load(struct settings *site, int argc, char **argv, const struct job_user *user, struct error *err);

/* Fails for a file that root must not read or run, as everyone or the job's user can write it. */
int site_check_file(const char *what, const char *path, const struct job_user *user, struct error *err);
