/* Checks that programs can load the shim from where a step would put it. */
#include <spawn.h>
#include <sys/wait.h>

#include "cli/doctor/checks.h"
#include "node/preload.h"
#include "util/text.h"

#define CHECK "shim"

/* The loader runs a program even if it cannot load the library, and only complains. */
static int try_loading(const struct rundir *run, const char *entry, struct error *err)
{
	char preload[PATH_MAX + 16], complaint[300] = "";
	cleanup_close int errors = fs_open_scratch(&run->work, err);
	posix_spawn_file_actions_t actions;
	int status = 0;
	pid_t pid;

	if (errors < 0)
		return -1;
	text_format(preload, sizeof preload, "LD_PRELOAD=%s", entry);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
	const int code = posix_spawn(&pid, "/bin/sh", &actions, NULL, (char *[]){ "sh", "-c", ":", NULL },
				     (char *[]){ preload, NULL });

	posix_spawn_file_actions_destroy(&actions);
	if (code)
		return error_errno(err, code, "cannot run /bin/sh");
	waitpid(pid, &status, 0);
	if (fs_read_at(errors, complaint, sizeof complaint - 1, 0) <= 0 && !status)
		return 0;
	return error_set(err, ENOEXEC, "/bin/sh failed to load it: %.*s", (int)strcspn(complaint, "\n"), complaint);
}

void check_shim(struct findings *findings, const struct invocation *invocation)
{
	static struct step step = { .job = "doctor", .name = "run" };
	cleanup_rundir struct rundir run = RUNDIR_CLOSED;
	char entry[PATH_MAX];
	struct error err;

	if (!invocation->settings.shim) {
		findings_remedy(findings_add(findings, *invocation->settings.library ? LEVEL_NOTE : LEVEL_WARNING,
					     CHECK,
					     "the shim is off, so only programs of the libMIOpen that the key library "
					     "names are warmed and saved"),
				"set shim=on, or make sure that library names the right one");
		return;
	}
	step.settings = invocation->settings;
	step.settings.mode = MODE_ISOLATE;
	step.context = invocation->context;
	if (rundir_create(&run, &step, &err) < 0) {
		findings_add_error(findings, LEVEL_FAULT, "local", err.text, LOCAL_REMEDY);
		return;
	}
	if (preload_install(&run, &step, entry, &err) < 0 || try_loading(&run, entry, &err) < 0)
		findings_remedy(
			findings_add(findings, LEVEL_FAULT, CHECK, "programs cannot use the shim, as %s", err.text),
			"an administrator can set the key local to a directory that programs may be run from; "
			"until then, give jobs library=PATH");
	else
		findings_add(findings, LEVEL_OK, CHECK, "programs can load it from %s", run.local.path);
	fs_remove_tree(run.local.fd, run.name);
}
