#include "node/preload.h"

#include "protocol/environment.h"
#include "util/text.h"

#include <ctype.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define SHIM_FILE "shim.so"
/* AddressSanitizer's shared runtime ends a program whose first library has another name than its own, and the static
 * one ends a program that has mapped a file of that name. A link with such a name satisfies both. */
#define SHIM_ENTRY "shim.before-libasan.so"

enum {
	/* What the shim adds to the run directory's path must fit too. */
	LONGEST_RUN_PATH = HELLO_PATH_SIZE - 256,
	/* After `deadline`, the agent still has to copy what it has. */
	FILL_MS = 3000,
	LARGEST_ENVIRONMENT = 8 << 20
};

__asm__(".pushsection .rodata\n"
	"shim_start: .incbin \"" BUILD_SHIM "\"\n"
	"shim_end:\n"
	".popsection");
extern const char shim_start[] __attribute__((visibility("hidden"))), shim_end[] __attribute__((visibility("hidden")));

/* Apptainer reads it after the image's scripts and the user's variables. For a bare tree, which has no scripts, it
 * takes the place of what Apptainer would have read. */
static int write_apptainer_script(const struct rundir *run, const char *entry, struct error *err)
{
	char script[HELLO_PATH_SIZE + 1024];

	text_format(script, sizeof script,
		    "if [ ! -f /.singularity.d/env/99-base.sh ]; then\n"
		    "  [ ! -f /environment ] || . /environment\n"
		    "  if [ -n \"${APPTAINER_NAME-}\" ]; then . /.inject-apptainer-env.sh\n"
		    "  else . /.inject-singularity-env.sh; fi\n"
		    "fi\n"
		    "case ${LD_PRELOAD-} in *" SHIM_ENTRY "*) ;; *) export LD_PRELOAD=\"%s%s\" ;; esac\n"
		    "if [ -n \"${" TASK_CACHE_VARIABLE "-}\" ]; then\n"
		    "  export " DB_VARIABLE "=\"${" DB_VARIABLE ":-$" TASK_CACHE_VARIABLE "}\"\n"
		    "  export " KERNELS_VARIABLE "=\"${" KERNELS_VARIABLE ":-$" TASK_CACHE_VARIABLE "}\"\n"
		    "fi\n",
		    entry, IMAGE_PRELOAD);
	return fs_replace(&run->top, APPTAINER_SCRIPT, script, strlen(script), err);
}

int preload_install(const struct rundir *run, const struct step *step, char entry[PATH_MAX], struct error *err)
{
	const struct terms terms = { .wait_ms = (uint32_t)step->settings.deadline * 1000 + FILL_MS,
				     .strict = step_is(step, MODE_STRICT),
				     .by_default = step->by_default };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct statvfs mount;

	if (fstatvfs(run->top.fd, &mount) == 0 && mount.f_flag & ST_NOEXEC)
		return error_set(err, EPERM, "%s is mounted noexec", run->local.path);
	if (strpbrk(run->top.path, ": $`'\\") || strlen(run->top.path) > LONGEST_RUN_PATH)
		return error_set(err, EINVAL, "the path %s is too long for LD_PRELOAD, or has a space or one of :$`'\\",
				 run->local.path);
	/* Others can list the run directory's name, and make it anew once it has gone. They cannot learn this one. */
	if (fs_replace(&run->top, TERMS_FILE, &terms, sizeof terms, err) < 0 ||
	    dir_make_at(&dir, &run->top, fs_random_name().text, err) < 0 ||
	    fs_replace(&dir, SHIM_FILE, shim_start, (uintptr_t)shim_end - (uintptr_t)shim_start, err) < 0)
		return -1;
	text_format(entry, PATH_MAX, "%s/" SHIM_ENTRY, dir.path);
	if (fchmodat(dir.fd, SHIM_FILE, 0500, 0) < 0 || symlinkat(SHIM_FILE, dir.fd, SHIM_ENTRY) < 0 ||
	    symlinkat(SHIM_FILE, dir.fd, SHIM_ENTRY IMAGE_PRELOAD) < 0 || symlinkat(entry, run->top.fd, SHIM_LINK) < 0)
		return error_at(err, errno, "cannot write in", &dir, NULL);
	return write_apptainer_script(run, entry, err);
}

static bool was_started_in(const struct rundir *run, const struct dir *proc, const char *pid)
{
	cleanup(buffer_free) struct buffer environment = { 0 };
	char path[NAME_MAX + sizeof "/environ"];

	text_format(path, sizeof path, "%s/environ", pid);
	return fs_read_file(proc->fd, path, LARGEST_ENVIRONMENT, &environment) == 0 && environment.size &&
	       memmem(environment.data, environment.size, run->top.path, strlen(run->top.path));
}

int preload_retire(const struct rundir *run)
{
	return fchmodat(run->top.fd, SHIM_LINK, 0400, 0);
}

bool preload_may_be_loading(const struct rundir *run)
{
	cleanup(names_free) struct names pids = { 0 };
	cleanup_dir struct dir proc = DIR_CLOSED;
	struct error err;

	if (faccessat(run->top.fd, SHIM_LINK, F_OK, 0) < 0 || dir_open(&proc, "/proc", &err) < 0)
		return false;
	dir_list(&proc, &pids, &err);
	array_for_each(pid, &pids)
		if (isdigit(**pid) && was_started_in(run, &proc, *pid))
			return true;
	return false;
}
