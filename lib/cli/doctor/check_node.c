/* Checks this node: the local directory, and where MIOpen puts its lock files. */
#include <sys/vfs.h>

#include "cli/doctor/checks.h"
#include "miopen/lockfiles.h"
#include "miopen/variables.h"
#include "util/text.h"

enum {
	TMPFS = 0x01021994,
	LITTLE_SPACE = 256 << 20
};

/* As statfs() tells them. */
static const struct {
	uint32_t type;
	const char *name;
} shared_systems[] = {
	{ 0x6969, "NFS" },	  { 0x0bd00bd0, "Lustre" }, { 0x47504653, "GPFS" },
	{ 0x19830326, "BeeGFS" }, { 0x00c36400, "Ceph" },   { 0xff534d42, "CIFS" },
};

static void check_space(struct findings *findings, const struct dir *local, uint64_t max_stage)
{
	struct statfs system;

	if (fstatfs(local->fd, &system) < 0)
		return;

	const uint64_t free_bytes = system.f_bavail * (uint64_t)system.f_bsize;
	const uint64_t room = free_bytes / 2 < max_stage ? free_bytes / 2 : max_stage;
	const bool little = room < LITTLE_SPACE;
	struct finding *space =
		findings_add(findings, little ? LEVEL_WARNING : LEVEL_OK, "local",
			     "%s has %s free%s, so a job's copies may take %s", local->path, text_size(free_bytes).text,
			     system.f_type == TMPFS ? " in memory" : "", text_size(room).text);
	if (little)
		findings_remedy(space, room == max_stage
					       ? "an administrator can raise the key max_stage"
					       : "make room there, or set the key local to a larger directory");
	for (size_t i = 0; i < COUNT_OF(shared_systems); i++)
		if ((uint32_t)system.f_type == shared_systems[i].type)
			findings_remedy(findings_add(findings, LEVEL_FAULT, "local",
						     "%s is on %s, where live databases are not safe", local->path,
						     shared_systems[i].name),
					"set the key local to a directory on the node, such as /dev/shm");
}

void check_local(struct findings *findings, const struct invocation *invocation)
{
	char template[PATH_MAX], path[PATH_MAX];
	struct error err = { .code = ENOENT, .text = "the key local names no directory" };

	for (const char *list = invocation->settings.local; template_next(&list, template);) {
		cleanup_dir struct dir local = DIR_CLOSED;

		if (template_expand(template, &invocation->context, path, &err) < 0 || dir_open(&local, path, &err) < 0)
			continue;

		cleanup_close int fd = fs_open_scratch(&local, &err);
		if (fd >= 0) {
			check_space(findings, &local, invocation->settings.max_stage);
			return;
		}
	}
	findings_add_error(findings, LEVEL_FAULT, "local", err.text, LOCAL_REMEDY);
}

void check_locks(struct findings *findings, const struct invocation *invocation)
{
	cleanup(buffer_free) struct buffer environment = { 0 };
	char locks[PATH_MAX];

	if (invocation->settings.shim)
		return;
	variables_own(&environment);

	const char *temporary = lockfiles_temporary_dir(buffer_bytes(&environment));
	text_format(locks, sizeof locks, "%s/" LOCKFILES_DIR, temporary);
	if (access(temporary, W_OK | X_OK) < 0)
		findings_remedy(findings_add(findings, LEVEL_FAULT, "locks",
					     "cannot write the temporary directory %s (%s), which MIOpen needs",
					     temporary, strerror(errno)),
				"make that directory, or unset TMPDIR");
	else if (access(locks, W_OK | X_OK) < 0 && errno != ENOENT)
		findings_remedy(findings_add(findings, LEVEL_WARNING, "locks",
					     "cannot write %s, so MIOpen fails there unless the cache is on", locks),
				"set TMPDIR to a directory of your own, or have its owner remove it");
	else
		findings_add(findings, LEVEL_OK, "locks", "MIOpen can make its lock files in %s", locks);
}
