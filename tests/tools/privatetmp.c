/* A SPANK plugin of the kind that sites use: it gives each job a /tmp of its own, and deletes it in the epilog. */
#define _GNU_SOURCE
#include <ftw.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <slurm/spank.h>

SPANK_PLUGIN(privatetmp, 1)

struct path {
	char text[32];
};

static struct path path_of(spank_t spank)
{
	struct path path;
	uint32_t job = 0;

	spank_get_item(spank, S_JOB_ID, &job);
	snprintf(path.text, sizeof path.text, "/tmp/job%u", job);
	return path;
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
	(void)argc, (void)argv;
	if (spank_context() != S_CTX_REMOTE)
		return 0;

	const struct path path = path_of(spank);
	mkdir(path.text, 0700);
	if (chmod(path.text, 01777) < 0 || unshare(CLONE_NEWNS) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return -1;
	return mount(path.text, "/tmp", NULL, MS_BIND, NULL);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	remove(path);
	return 0;
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
	(void)argc, (void)argv;
	nftw(path_of(spank).text, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	return 0;
}
