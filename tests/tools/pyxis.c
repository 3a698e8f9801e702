/*
 * A SPANK plugin that acts as NVIDIA's pyxis does, under its name and with its options. In task_init it enters a
 * container that has nothing of the node but --container-mounts=SOURCE:TARGET,... and sets the variables of the
 * image's /etc/environment, over the job's own. The image is a directory that has the mount points.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(pyxis, 1)

enum option {
	IMAGE,
	MOUNTS,
	OPTIONS
};

static const char *const variables[OPTIONS] = { "PYXIS_CONTAINER_IMAGE", "PYXIS_CONTAINER_MOUNTS" };
static char values[OPTIONS][PATH_MAX];

static int take_option(int option, const char *value, int remote)
{
	(void)remote;
	snprintf(values[option], sizeof values[option], "%s", value);
	return 0;
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
	static struct spank_option options[OPTIONS] = {
		{ .name = "container-image", .usage = "a directory", .has_arg = 1, .val = IMAGE, .cb = take_option },
		{ .name = "container-mounts", .usage = "binds", .has_arg = 1, .val = MOUNTS, .cb = take_option },
	};

	(void)argc, (void)argv;
	return spank_option_register(spank, &options[IMAGE]) || spank_option_register(spank, &options[MOUNTS]) ? -1 : 0;
}

static bool write_file(const char *path, const char *text)
{
	const int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && write(fd, text, strlen(text)) >= 0 && close(fd) == 0;
}

static bool enter_namespaces(void)
{
	char users[32], groups[32];

	snprintf(users, sizeof users, "%1$u %1$u 1", getuid());
	snprintf(groups, sizeof groups, "%1$u %1$u 1", getgid());
	return prctl(PR_SET_DUMPABLE, 1) == 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
	       write_file("/proc/self/setgroups", "deny") && write_file("/proc/self/uid_map", users) &&
	       write_file("/proc/self/gid_map", groups);
}

static bool bind_into_image(const char *source, const char *target)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof path, "%s%s", values[IMAGE], target);
	return mount(source, path, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool enter_image(void)
{
	char *rest;

	if (!bind_into_image(values[IMAGE], "") || !bind_into_image("/proc", "/proc") ||
	    !bind_into_image("/dev", "/dev"))
		return false;
	for (char *list = strtok_r(values[MOUNTS], ",", &rest); list; list = strtok_r(NULL, ",", &rest)) {
		const char *source = strsep(&list, ":"), *target = list ? strsep(&list, ":") : source;

		if (!bind_into_image(source, target))
			return false;
	}
	return chdir(values[IMAGE]) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
	       chdir("/") == 0;
}

static void import_environment(spank_t spank)
{
	FILE *file = fopen("/etc/environment", "re");
	char name[256], value[1024];

	if (!file)
		return;
	while (fscanf(file, " %255[^=]=%1023[^\n]", name, value) == 2)
		spank_setenv(spank, name, value, 1);
	fclose(file);
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
	(void)argc, (void)argv;
	for (int option = 0; option < OPTIONS; option++)
		if (!*values[option])
			spank_getenv(spank, variables[option], values[option], sizeof values[option]);
	if (!*values[IMAGE])
		return 0;
	if (!enter_namespaces() || !enter_image()) {
		slurm_error("pyxis: cannot enter %s: %m", values[IMAGE]);
		return -1;
	}
	import_environment(spank);
	return 0;
}
