/* Keeps the shim's entry in a new program's LD_PRELOAD exactly where that program can load it. The caller may be the
 * child of a vfork, so nothing here allocates, locks or changes a global. */
#include "base.h"
#include "session.h"
#include "start.h"

#include <elf.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>

/* Larger ones are passed on as they are: the changed copy lies on the caller's stack. */
enum {
	MOST_VARIABLES = 4096,
	LONGEST_LIST = 8192
};

/* A script that starts Apptainer may assign the last two. */
static const char *const lists[] = { "LD_PRELOAD", "APPTAINERENV_LD_PRELOAD", "SINGULARITYENV_LD_PRELOAD" };

struct call {
	enum {
		EXECVE,
		EXECVPE,
		FEXECVE,
		SPAWN,
		SPAWNP
	} kind;
	const char *path;
	int fd;
	char *const *arguments;
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

static int make(const struct call *call, char *const *environment)
{
	const struct next *next = start_next();

	switch (call->kind) {
	case EXECVE:
		return ((__typeof__(execve) *)next->execve)(call->path, call->arguments, environment);
	case EXECVPE:
		return ((__typeof__(execvpe) *)next->execvpe)(call->path, call->arguments, environment);
	case FEXECVE:
		return ((__typeof__(fexecve) *)next->fexecve)(call->fd, call->arguments, environment);
	default:
		return ((__typeof__(posix_spawn) *)(call->kind == SPAWN ? next->posix_spawn : next->posix_spawnp))(
			call->pid, call->path, call->actions, call->attributes, call->arguments, environment);
	}
}

static bool can_execute(const char *path, struct stat *status)
{
	return stat_at(AT_FDCWD, path, status) && S_ISREG(status->st_mode) &&
	       !syscall(SYS_faccessat, AT_FDCWD, path, X_OK);
}

static int open_program(const struct call *call)
{
	const char *search = value_in(environ, "PATH");
	char path[HELLO_PATH_SIZE];
	struct stat status;

	if (call->kind == EXECVE || call->kind == SPAWN || contains(call->path, "/"))
		return can_execute(call->path, &status) ? open_at(AT_FDCWD, call->path, O_RDONLY) : -1;
	while (search && *search) {
		size_t length = 0;

		for (; *search && *search != ':' && length + 1 < sizeof path; search++)
			path[length++] = *search;
		search += *search != '\0';
		join(path + length, sizeof path - length, (const char *const[]){ length ? "/" : "", call->path, NULL });
		if (can_execute(path, &status))
			return open_at(AT_FDCWD, path, O_RDONLY);
	}
	return -1;
}

/* The loader of a 32-bit program would complain of us. */
static bool has_other_word_size(const struct call *call)
{
	CLOSING int fd = call->kind == FEXECVE ? -1 : open_program(call);
	char start[EI_CLASS + 2] = "";

	syscall(SYS_pread64, call->kind == FEXECVE ? call->fd : fd, start, EI_CLASS + 1, 0);
	return after(start, ELFMAG) && start[EI_CLASS] != ELFCLASS64;
}

/* Slurm's clients carry the environment to nodes and times where this file is not; ldd would list it. */
static bool may_hand_on(const struct call *call, char *const *environment)
{
	const char *run = value_in(environment, RUN_VARIABLE), *program = base_name(call->path);
	struct stat status;
	KEEP_ERRNO;

	return (!run || equal(run, run_path)) && !equal(program, "sbatch") && !equal(program, "srun") &&
	       !value_in(environment, "LD_TRACE_LOADED_OBJECTS") && can_execute(shim_path, &status) &&
	       status.st_uid == syscall(SYS_geteuid) && !has_other_word_size(call);
}

/* Writes NAME= and the user's entries of a list, each with the separator after it. Returns their end. */
static char *put_theirs(char *to, const char *name, const char *list)
{
	to = put(put(to, name), "=");
	while (*list) {
		char *entry = to;

		while (*list && *list != ':' && *list != ' ')
			*to++ = *list++;
		*to = '\0';
		if (after(entry, run_path) && entry[length_of(run_path)] == '/')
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
	char *end = put_theirs(word, name, list), *start = word + length_of(name) + 1;
	const bool separated = end > start && (end[-1] == ':' || end[-1] == ' ');

	if (with_shim)
		put(put(end, separated || end == start ? "" : ":"), shim_path);
	else if (separated)
		end[-1] = '\0';
	return *start ? word : NULL;
}

static int start_program(const struct call *call, char *const *environment)
{
	const char *values[COUNT_OF(lists)];
	size_t count = 0, longest = 0, kept = 0;

	start_next();
	while (environment && environment[count])
		count++;
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		if ((values[i] = value_in(environment, lists[i])) && length_of(values[i]) > longest)
			longest = length_of(values[i]);
	const char *run = value_in(environment, RUN_VARIABLE);
	const bool is_step = run && equal(run, run_path), has_shim = values[0] && contains(values[0], run_path);

	if (!*run_path || (!is_step && !has_shim) || count > MOST_VARIABLES || longest > LONGEST_LIST)
		return make(call, environment);
	const bool with_shim = may_hand_on(call, environment);
	char words[COUNT_OF(lists)][32 + longest + length_of(shim_path)], *changed[count + 2];

	for (size_t i = 0; i < count; i++) {
		char *word = environment[i];

		for (size_t list = 1; list < COUNT_OF(lists); list++)
			if (values[list] && value_of(environment[i], lists[list]) == values[list] && with_shim &&
			    !contains(values[list], run_path))
				word = edit(words[list], lists[list], values[list], true);
		if (values[0] && value_of(environment[i], lists[0]) == values[0])
			word = with_shim || has_shim ? edit(words[0], lists[0], values[0], with_shim) : word;
		if (word)
			changed[kept++] = word;
	}
	if (!values[0] && with_shim)
		changed[kept++] = edit(words[0], lists[0], "", true);
	changed[kept] = NULL;
	return make(call, changed);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
	return start_program(&(struct call){ .kind = EXECVE, .path = path, .arguments = arguments }, environment);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
	return start_program(&(struct call){ .kind = EXECVPE, .path = file, .arguments = arguments }, environment);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
	return start_program(&(struct call){ .kind = FEXECVE, .path = "", .fd = fd, .arguments = arguments },
			     environment);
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
	char *arguments[count]; \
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
	return start_program(&(struct call){ SPAWN, path, -1, arguments, pid, actions, attributes }, environment);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
			const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[])
{
	return start_program(&(struct call){ SPAWNP, file, -1, arguments, pid, actions, attributes }, environment);
}

/* Python's forked workers leave this way, which runs no destructor. */
EXPORT void _exit(int status)
{
	session_end();
	for (;;)
		((__typeof__(_exit) *)start_next()->_exit)(status);
}
