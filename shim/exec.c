/* Keeps the shim's entry in a new program's LD_PRELOAD exactly where that program can load it. The caller may be the
 * child of a vfork, so on the way to an exec nothing allocates, locks or changes a global. */
#include "exec.h"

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
	MOST_INTERPRETERS = 4
};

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

/* The loader of a 32-bit program would complain of us. It may be a script's interpreter. */
static bool has_other_word_size(const struct call *call, int interpreters)
{
	CLOSING int fd = *call->path ? open_program(call) : -1;
	char start[256] = "", *path = start + 2, *end;

	syscall(SYS_pread64, *call->path ? fd : call->fd, start, sizeof start - 1, 0);
	if (!after(start, "#!") || interpreters == MOST_INTERPRETERS)
		return after(start, ELFMAG) && start[EI_CLASS] != ELFCLASS64;
	while (*path == ' ' || *path == '\t')
		path++;
	for (end = path; *end && *end != ' ' && *end != '\t' && *end != '\n';)
		end++;
	*end = '\0';
	return *path && has_other_word_size(&(struct call){ .kind = EXECVE, .path = path }, interpreters + 1);
}

/* Slurm's clients carry the environment to nodes and times where this file is not; ldd would list it. */
static bool may_hand_on(const struct call *call, char *const *environment)
{
	const char *run = value_in(environment, RUN_VARIABLE), *program = base_name(call->path);
	struct stat status;
	KEEP_ERRNO;

	return (!run || equal(run, run_path)) && !equal(program, "sbatch") && !equal(program, "srun") &&
	       !value_in(environment, "LD_TRACE_LOADED_OBJECTS") && stat_executable(shim_path, &status) &&
	       status.st_uid == syscall(SYS_geteuid) && !has_other_word_size(call, 0);
}

/* Writes the user's entries of a list, each with the separator after it. Returns their end. */
static char *put_theirs(char *to, const char *list, bool with_shim)
{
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

char *exec_edit_list(char *to, const char *list, bool with_shim)
{
	char *end = put_theirs(to, list, with_shim);
	const bool separated = end > to && (end[-1] == ':' || end[-1] == ' ');

	if (with_shim)
		put(put(end, separated || end == to ? "" : ":"), shim_path);
	else if (separated)
		end[-1] = '\0';
	return to;
}

/* We never enter an environment that has lost both our entry and the step's variable. */
static bool concerns_us(char *const *environment)
{
	const char *run = value_in(environment, RUN_VARIABLE), *list = value_in(environment, PRELOAD_VARIABLE);

	next_functions();
	return *run_path && ((run && equal(run, run_path)) || (list && contains(list, run_path)));
}

static bool needs_edit(const char *list, bool with_shim)
{
	return length_of(list) <= LONGEST_LIST && (with_shim ? !ends_with(list, shim_path) : contains(list, run_path));
}

static int hand_on(const struct call *call, char *const *environment)
{
	if (!concerns_us(environment))
		return make(call, environment);
	const char *list = value_in(environment, PRELOAD_VARIABLE) ?: "";
	const bool with_shim = may_hand_on(call, environment);
	size_t count = 0, kept = 0;

	while (environment[count])
		count++;
	if (!needs_edit(list, with_shim) || count > MOST_VARIABLES)
		return make(call, environment);
	char word[sizeof PRELOAD_VARIABLE "=:" + length_of(list) + length_of(shim_path)], *changed[count + 2];

	for (size_t i = 0; i < count; i++)
		if (!value_of(environment[i], PRELOAD_VARIABLE))
			changed[kept++] = environment[i];
	changed[kept++] = *exec_edit_list(put(word, PRELOAD_VARIABLE "="), list, with_shim) ? word : NULL;
	changed[kept] = NULL;
	return make(call, changed);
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

/* Writes a word with our run directory and shim in place of the `distant` ones. Returns its end, or NULL for no room.
 */
static char *put_moved(char *to, const char *limit, const char *word, const char *distant)
{
	const char *entry = base_name(shim_path);
	const size_t to_entry = (size_t)(entry - shim_path) - length_of(run_path);

	for (const char *rest; to + length_of(shim_path) < limit;) {
		if (!(rest = after(word, distant))) {
			if (!(*to++ = *word++))
				return to;
		} else if (length_of(rest) > to_entry && after(rest + to_entry, entry)) {
			to = put(to, shim_path);
			word = after(rest + to_entry, entry);
		} else {
			to = put(to, run_path);
			word = rest;
		}
	}
	return NULL;
}

/* Apart, so that other calls need no room for this on their stacks. */
__attribute__((noinline)) static int move_and_hand_on(const struct call *call, char *const *environment,
						      const char *distant)
{
	size_t count = 0;

	while (environment[count])
		count++;
	if (count > MOST_VARIABLES)
		return hand_on(call, environment);
	char words[LONGEST_LIST], *next = words, *moved[count + 1];

	for (size_t i = 0; i < count; i++) {
		char *end = contains(environment[i], distant)
				    ? put_moved(next, words + sizeof words, environment[i], distant)
				    : NULL;

		moved[i] = end ? next : environment[i];
		next = end ?: next;
	}
	moved[count] = NULL;
	return hand_on(call, moved);
}

static int start_program(const struct call *call, char *const *environment)
{
	const char *distant = distant_run_in(environment);

	return distant ? move_and_hand_on(call, environment, distant) : hand_on(call, environment);
}

/* system() and popen() take no environment, so the process's own changes. Adding a variable could move it under the
 * feet of another thread; replacing one does not. */
static void prepare_for_shell(void)
{
	const struct call shell = { .kind = EXECVE, .path = "/bin/sh" };
	const char *value = value_in(environ, PRELOAD_VARIABLE);

	if (!value || !concerns_us(environ))
		return;
	const bool with_shim = may_hand_on(&shell, environ);

	if (!needs_edit(value, with_shim))
		return;
	char list[length_of(value) + length_of(shim_path) + 2];

	((__typeof__(setenv) *)next_functions()->setenv)(PRELOAD_VARIABLE, exec_edit_list(list, value, with_shim), 1);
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
