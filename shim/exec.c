/* Keeps the shim's entry in a new program's LD_PRELOAD exactly where that program can load it. The caller may be the
 * child of a vfork, so on the way to an exec nothing allocates, locks or changes a global. */
#include "base.h"
#include "next.h"
#include "session.h"

#include <elf.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Larger ones are passed on as they are: the changed copy lies on the caller's stack. */
enum {
	MOST_VARIABLES = 4096,
	LONGEST_LIST = 8192,
	NAME_ROOM = 64
};

/* The variables that may change. A script that starts Apptainer may have assigned any of its four. */
enum list {
	PRELOAD,
	APPTAINER_FORM,
	SINGULARITY_FORM,
	HOST_PRELOAD,
	APPTAINER_MOUNTS,
	SINGULARITY_MOUNTS,
	LISTS
};

static const char *const lists[LISTS] = { "LD_PRELOAD",		 "APPTAINERENV_LD_PRELOAD", "SINGULARITYENV_LD_PRELOAD",
					  HOST_PRELOAD_VARIABLE, "APPTAINER_MOUNT",	    "SINGULARITY_MOUNT" };

struct call {
	enum {
		EXECVE,
		EXECVPE,
		FEXECVE,
		EXECVEAT,
		SPAWN,
		SPAWNP
	} kind;
	const char *path;
	int fd, flags;
	char *const *arguments;
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static int make(const struct call *call, char *const *environment)
{
	const struct next *next = next_functions();

	switch (call->kind) {
	case EXECVE:
		return ((__typeof__(execve) *)next->execve)(call->path, call->arguments, environment);
	case EXECVPE:
		return ((__typeof__(execvpe) *)next->execvpe)(call->path, call->arguments, environment);
	case FEXECVE:
		return ((__typeof__(fexecve) *)next->fexecve)(call->fd, call->arguments, environment);
	case EXECVEAT:
		return (int)syscall(SYS_execveat, call->fd, call->path, call->arguments, environment, call->flags);
	default:
		return ((__typeof__(posix_spawn) *)(call->kind == SPAWN ? next->posix_spawn : next->posix_spawnp))(
			call->pid, call->path, call->actions, call->attributes, call->arguments, environment);
	}
}

static bool stat_executable(const char *path, struct stat *status)
{
	return stat_at(AT_FDCWD, path, status) && S_ISREG(status->st_mode) &&
	       !syscall(SYS_faccessat, AT_FDCWD, path, X_OK);
}

static int open_program(const struct call *call)
{
	const char *search = value_in(environ, "PATH");
	char path[HELLO_PATH_SIZE];
	struct stat status;

	if (call->kind == EXECVEAT)
		return open_at(call->fd, call->path, O_RDONLY);
	if (call->kind == EXECVE || call->kind == SPAWN || contains(call->path, "/"))
		return stat_executable(call->path, &status) ? open_at(AT_FDCWD, call->path, O_RDONLY) : -1;
	while (search && *search) {
		size_t length = 0;

		for (; *search && *search != ':' && length + 1 < sizeof path; search++)
			path[length++] = *search;
		search += *search != '\0';
		join(path + length, sizeof path - length, (const char *const[]){ length ? "/" : "", call->path, NULL });
		if (stat_executable(path, &status))
			return open_at(AT_FDCWD, path, O_RDONLY);
	}
	return -1;
}

/* The loader of a 32-bit program would complain of us. */
static bool has_other_word_size(const struct call *call)
{
	CLOSING int fd = *call->path ? open_program(call) : -1;
	char start[EI_CLASS + 2] = "";

	syscall(SYS_pread64, *call->path ? fd : call->fd, start, EI_CLASS + 1, 0);
	return after(start, ELFMAG) && start[EI_CLASS] != ELFCLASS64;
}

/* Slurm's clients carry the environment to nodes and times where this file is not; ldd would list it. */
static bool may_hand_on(const struct call *call, char *const *environment)
{
	const char *run = value_in(environment, RUN_VARIABLE), *program = base_name(call->path);
	struct stat status;
	KEEP_ERRNO;

	return (!run || equal(run, run_path)) && !equal(program, "sbatch") && !equal(program, "srun") &&
	       !value_in(environment, "LD_TRACE_LOADED_OBJECTS") && stat_executable(shim_path, &status) &&
	       status.st_uid == syscall(SYS_geteuid) && !has_other_word_size(call);
}

/* Writes NAME= and the user's entries of a list, each with the separator after it. Returns their end. */
static char *put_theirs(char *to, const char *name, const char *list, bool with_shim)
{
	to = put(put(to, name), "=");
	while (*list) {
		char *entry = to;

		while (*list && *list != ':' && *list != ' ')
			*to++ = *list++;
		*to = '\0';
		/* A launcher may have brought the entry of a step on another node. */
		if ((after(entry, run_path) && entry[length_of(run_path)] == '/') ||
		    (with_shim && equal(base_name(entry), base_name(shim_path))))
			to = entry;
		else if (*list)
			*to++ = *list;
		list += *list != '\0';
	}
	*to = '\0';
	return to;
}

/* Returns the word for the new environment, or NULL for none. */
static char *edit(char *word, const char *name, const char *list, bool with_shim)
{
	char *end = put_theirs(word, name, list, with_shim), *start = word + length_of(name) + 1;
	const bool separated = end > start && (end[-1] == ':' || end[-1] == ' ');

	if (with_shim)
		put(put(end, separated || end == start ? "" : ":"), shim_path);
	else if (separated)
		end[-1] = '\0';
	return *start ? word : NULL;
}

/* We never enter an environment that has lost both our entry and the step's variable. */
static bool concerns_us(char *const *environment)
{
	const char *run = value_in(environment, RUN_VARIABLE), *list = value_in(environment, lists[PRELOAD]);

	next_functions();
	return *run_path && ((run && equal(run, run_path)) || (list && contains(list, run_path)));
}

static const char *source_of(enum list list, char *const *environment)
{
	return value_in(environment, lists[list == HOST_PRELOAD ? PRELOAD : list]);
}

static bool needs_edit(const struct call *call, enum list list, const char *value, bool with_shim)
{
	const char *program = base_name(call->path);

	if (value && length_of(value) > LONGEST_LIST)
		return false;
	if (list == PRELOAD)
		return with_shim ? !value || !ends_with(value, shim_path) : value && contains(value, run_path);
	if (list < HOST_PRELOAD)
		return with_shim && value && !contains(value, run_path);
	if (!with_shim || !(equal(program, "apptainer") || equal(program, "singularity")))
		return false;
	return list == HOST_PRELOAD || !value || !contains(value, run_path);
}

/* Makes the call with a copy of the environment in which one list is edited, and then those after it. */
static int edit_and_make(const struct call *call, char *const *environment, enum list list, bool with_shim)
{
	size_t count = 0, kept = 0;

	while (list < LISTS && !needs_edit(call, list, source_of(list, environment), with_shim))
		list++;
	while (environment[count])
		count++;
	if (list == LISTS || count > MOST_VARIABLES)
		return make(call, environment);
	const char *value = source_of(list, environment) ?: "";
	char word[NAME_ROOM + length_of(value) + 2 * length_of(shim_path)], *changed[count + 2];

	for (size_t i = 0; i < count; i++)
		if (!value_of(environment[i], lists[list]))
			changed[kept++] = environment[i];
	if (list >= APPTAINER_MOUNTS)
		changed[kept++] = JOIN(word, lists[list], "=", value, *value ? "\n" : "", "type=bind,src=", run_path,
				       ",dst=", run_path);
	else
		changed[kept++] = edit(word, lists[list], value, with_shim && list != HOST_PRELOAD);
	changed[kept] = NULL;
	return edit_and_make(call, changed, list + 1, with_shim);
}

static int hand_on(const struct call *call, char *const *environment)
{
	if (!concerns_us(environment))
		return make(call, environment);
	return edit_and_make(call, environment, PRELOAD, may_hand_on(call, environment));
}

/* A launcher such as mpiexec brings the variables of a step on another node. */
static const char *distant_run_in(char *const *environment)
{
	const char *run = value_in(environment, RUN_VARIABLE);
	struct stat status;
	KEEP_ERRNO;

	next_functions();
	if (!*run_path || !run || !contains(run, "/miopen-cache.") || equal(run, run_path))
		return NULL;
	return stat_at(AT_FDCWD, run, &status) && status.st_uid == syscall(SYS_geteuid) ? NULL : run;
}

/* Writes a word that names the `distant` run directory as it would be in ours. Returns its end, or `to` to drop it. */
static char *put_moved(char *to, const char *word, const char *distant)
{
	const char *value = word;
	char *end = to;

	while (*value && (*end++ = *value++) != '=')
		;
	return after(value, distant) ? put(put(end, run_path), after(value, distant)) + 1 : to;
}

static int start_program(const struct call *call, char *const *environment)
{
	const char *distant = distant_run_in(environment);
	size_t count = 0, kept = 0, size = 1;

	for (; distant && environment[count]; count++)
		if (contains(environment[count], distant))
			size += length_of(environment[count]) + length_of(run_path) + 1;
	if (!distant || count > MOST_VARIABLES || size > LONGEST_LIST)
		return hand_on(call, environment);
	char words[size], *next = words, *moved[count + 1];

	for (size_t i = 0; i < count; i++) {
		char *word = next;

		if (!contains(environment[i], distant) || value_of(environment[i], lists[PRELOAD]))
			moved[kept++] = environment[i];
		else if ((next = put_moved(word, environment[i], distant)) != word)
			moved[kept++] = word;
	}
	moved[kept] = NULL;
	return hand_on(call, moved);
}

/* system() and popen() take no environment, so the process's own changes. Adding a variable could move it under the
 * feet of another thread; replacing one does not. */
static void prepare_for_shell(void)
{
	const struct call shell = { .kind = EXECVE, .path = "/bin/sh" };
	const char *value = value_in(environ, lists[PRELOAD]);

	if (!value || !concerns_us(environ))
		return;
	const bool with_shim = may_hand_on(&shell, environ);

	if (!needs_edit(&shell, PRELOAD, value, with_shim))
		return;
	char word[NAME_ROOM + length_of(value) + length_of(shim_path)];

	edit(word, lists[PRELOAD], value, with_shim);
	((__typeof__(setenv) *)next_functions()->setenv)(lists[PRELOAD], value_of(word, lists[PRELOAD]), 1);
}

EXPORT int system(const char *command)
{
	prepare_for_shell();
	return ((__typeof__(system) *)next_functions()->system)(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
	prepare_for_shell();
	return ((__typeof__(popen) *)next_functions()->popen)(command, mode);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
	return start_program(&(struct call){ .kind = EXECVE, .path = path, .arguments = arguments }, environment);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
	const struct call call = { .kind = EXECVPE, .path = file, .arguments = arguments };

	return start_program(&call, environment);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
	const struct call call = { .kind = FEXECVE, .path = "", .fd = fd, .arguments = arguments };

	return start_program(&call, environment);
}

EXPORT int execveat(int fd, const char *path, char *const arguments[], char *const environment[], int flags)
{
	const struct call call = { .kind = EXECVEAT, .path = path, .fd = fd, .flags = flags, .arguments = arguments };

	return start_program(&call, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
	return execve(path, arguments, environ);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
	return execvpe(file, arguments, environ);
}

/* Gathers the arguments of the execl() family, up to the null pointer. */
#define GATHER(arguments, first, rest) \
	va_list rest; \
	size_t count = 1; \
	va_start(rest, first); \
	for (const char *argument = (first); argument; argument = va_arg(rest, const char *)) \
		count++; \
	va_end(rest); \
	char *(arguments)[count]; \
	va_start(rest, first); \
	for (size_t i = 0; i < count; i++) \
	(arguments)[i] = i ? va_arg(rest, char *) : (char *)(first)

EXPORT int execl(const char *path, const char *first, ...)
{
	GATHER(arguments, first, rest);
	va_end(rest);
	return execve(path, arguments, environ);
}

EXPORT int execlp(const char *file, const char *first, ...)
{
	GATHER(arguments, first, rest);
	va_end(rest);
	return execvpe(file, arguments, environ);
}

EXPORT int execle(const char *path, const char *first, ...)
{
	GATHER(arguments, first, rest);
	char *const *environment = va_arg(rest, char *const *);

	va_end(rest);
	return execve(path, arguments, environment);
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[])
{
	const struct call call = { .kind = SPAWN,
				   .path = path,
				   .arguments = arguments,
				   .pid = pid,
				   .actions = actions,
				   .attributes = attributes };

	return start_program(&call, environment);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
			const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[])
{
	const struct call call = { .kind = SPAWNP,
				   .path = file,
				   .arguments = arguments,
				   .pid = pid,
				   .actions = actions,
				   .attributes = attributes };

	return start_program(&call, environment);
}

/* Python's forked workers leave this way, which runs no destructor. */
EXPORT void _exit(int status)
{
	session_end();
	for (;;)
		((__typeof__(_exit) *)next_functions()->_exit)(status);
}
