#include "session.h"

#include "base.h"
#include "files.h"
#include "request.h"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <time.h>

static const char *const compiler_variables[] = { COMPILER_VARIABLES };

/* Until the hello it is here. Then it is a file, which forked children share. */
static struct hello early, *hello = &early;
static struct stat library_file;
static char library_path[HELLO_PATH_SIZE];

static bool greeted;
static long greeter; /* the process that said hello, and none of its forks */
static struct terms terms;
static struct answer answer;
static char name[REQUEST_NAME_SIZE], home[HELLO_PATH_SIZE], cache[HELLO_PATH_SIZE], system_dir[HELLO_PATH_SIZE],
	temporary[HELLO_PATH_SIZE];

/* The lock holds its owner's id, so the child of a fork can tell one that no thread of its own will release. */
static pid_t lock;

static void take_lock(void)
{
	const pid_t self = (pid_t)syscall(SYS_getpid);

	while (__atomic_exchange_n(&lock, self, __ATOMIC_ACQUIRE) == self)
		syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 100000 }, NULL);
}

static void release_lock(void)
{
	__atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_mtime == b->st_mtime;
}

void session_flag(enum hello_flag flag)
{
	__atomic_fetch_or(&hello->flags, flag, __ATOMIC_SEQ_CST);
}

bool session_admits(const char *build, const char *path)
{
	if (!*library_path) {
		JOIN(library_path, path);
		JOIN(hello->build, build);
		stat_at(AT_FDCWD, path, &library_file);
	}
	if (equal(build, hello->build) && equal(path, library_path))
		return true;
	session_flag(HELLO_SECOND_LIBRARY);
	return false;
}

static void add_word(const char *word, size_t name_length, const char *value)
{
	const uint32_t known = hello->size < HELLO_WORDS_SIZE ? hello->size : 0;
	bool has_name = false;

	for (const char *old = hello->words; old < hello->words + known; old += length_of(old) + 1) {
		size_t same = 0;

		while (same < name_length && old[same] == word[same])
			same++;
		if (same == name_length && old[same] == '=' && (has_name = true) && equal(old + same + 1, value))
			return;
	}
	if (hello->flags & HELLO_OVERFLOW || (greeted && !has_name && !*value))
		return;
	const uint32_t size = (uint32_t)(name_length + length_of(value) + 2);
	const uint32_t at = __atomic_fetch_add(&hello->size, size, __ATOMIC_SEQ_CST);

	if (size >= HELLO_WORDS_SIZE || at >= HELLO_WORDS_SIZE - size) {
		session_flag(HELLO_OVERFLOW);
		return;
	}
	for (size_t i = 0; i < name_length; i++)
		hello->words[at + i] = word[i];
	put(put(hello->words + at + name_length, "="), value);
}

static void add_variable(const char *variable)
{
	const char *value = value_in(environ, variable);

	add_word(variable, length_of(variable), value ? value : "");
}

void session_note(const char *what, const char *value)
{
	KEEP_ERRNO;

	take_lock();
	add_word(what, length_of(what), value);
	release_lock();
}

static void add_environment(void)
{
	for (char **word = environ; word && *word; word++) {
		size_t length = 0;

		while ((*word)[length] && (*word)[length] != '=')
			length++;
		if ((*word)[length] && after(*word, "MIOPEN"))
			add_word(*word, length, *word + length + 1);
	}
	for (size_t i = 0; i < COUNT_OF(compiler_variables); i++)
		add_variable(compiler_variables[i]);
	add_variable(GPU_VARIABLE);
	add_variable(TASK_VARIABLE);
	hello->first_size = hello->size;
}

__attribute__((noreturn)) static void refuse(const char *why)
{
	char line[256];

	JOIN(line, "miopen-cache: ended the program, as strict mode never runs cold: ", why, "\n");
	syscall(SYS_write, STDERR_FILENO, line, length_of(line));
	for (;;)
		syscall(SYS_exit_group, 1);
}

/* On overlayfs a mapping holds the file beneath, and not the one that is locked. There a descriptor has to stay. */
static void keep_open_on_overlay(int fd)
{
	struct statfs system;

	if (!syscall(SYS_fstatfs, fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC)
		syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* The lock lives as long as the mapping: through closefrom() and fork(), until the last exec() or exit. */
static bool make_home(void)
{
	struct decimal process, moment;
	struct timespec now;
	char path[HELLO_PATH_SIZE];

	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	JOIN(name, spell(&process, (unsigned long)syscall(SYS_getpid)), "-",
	     spell(&moment, (unsigned long)now.tv_sec * 1000000000 + (unsigned long)now.tv_nsec));
	if (!files_make_dir(JOIN(home, run_path, "/" PROCESSES_DIR "/", name)) ||
	    !files_make_dir(JOIN(cache, home, "/" CACHE_DIR)) ||
	    !files_make_dir(JOIN(temporary, home, "/" TEMPORARY_DIR)))
		return false;
	JOIN(system_dir, home, "/" SYSTEM_DIR);
	CLOSING int fd = open_at(AT_FDCWD, JOIN(path, home, "/" HELLO_FILE), O_RDWR | O_CREAT | O_EXCL);

	early.layout = HELLO_LAYOUT;
	if (syscall(SYS_flock, fd, LOCK_SH) < 0 || syscall(SYS_write, fd, &early, sizeof early) != sizeof early)
		return false;
	const long mapped = syscall(SYS_mmap, NULL, sizeof early, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	keep_open_on_overlay(fd);
	hello = mapped == -1 ? &early : (struct hello *)mapped;
	return mapped != -1;
}

static void open_hello_fds(int fds[HELLO_FDS])
{
	char path[HELLO_PATH_SIZE];
	const char *user_home = value_in(environ, "HOME"), *system = value_in(environ, SYSTEM_VARIABLE);
	struct stat now;

	fds[FD_LIBRARY] = files_open_real(library_path, O_RDONLY, early.library);
	if (!stat_at(fds[FD_LIBRARY], "", &now) || !is_same_file(&now, &library_file)) {
		close_fd(&fds[FD_LIBRARY]);
		fds[FD_LIBRARY] = -1;
	}
	fds[FD_USER_NAMESPACE] = open_at(AT_FDCWD, "/proc/self/ns/user", O_RDONLY);
	fds[FD_TASK_RECORDS] = files_open_named(files_ours(DB_VARIABLE));
	fds[FD_NAMED_RECORDS] = files_open_named(files_theirs(DB_VARIABLE));
	fds[FD_NAMED_KERNELS] = files_open_named(files_theirs(KERNELS_VARIABLE));
	fds[FD_HOME_RECORDS] =
		user_home ? open_at(AT_FDCWD, JOIN(path, user_home, "/.config/miopen"), O_DIRECTORY) : -1;
	fds[FD_NAMED_SYSTEM] = system ? files_open_real(system, O_DIRECTORY, early.named_system) : -1;
	put((char *)base_name(JOIN(path, early.library)), "");
	JOIN(system_dir, path, "../share/miopen/db");
	fds[FD_SYSTEM_BESIDE] = *path ? files_open_real(system_dir, O_DIRECTORY, early.system_beside) : -1;
	fds[FD_FIXED_SYSTEM] = open_at(AT_FDCWD, FIXED_SYSTEM_PATH, O_DIRECTORY);
}

/* Where there is no agent to ask, this copy tells the process's own results from what it was given. */
static int open_given(void)
{
	char path[HELLO_PATH_SIZE];

	files_make_dir(JOIN(path, home, "/" GIVEN_DIR));
	return open_at(AT_FDCWD, path, O_DIRECTORY);
}

/* A late agent may yet fill the first directory, so this takes another. It holds only the user's own records. */
static void go_alone(const int fds[HELLO_FDS])
{
	static const enum hello_fd sources[] = { FD_TASK_RECORDS, FD_NAMED_RECORDS, FD_HOME_RECORDS };

	if (terms.strict)
		refuse("the cache's agent did not answer");
	if (terms.by_default &&
	    (files_theirs(DB_VARIABLE) || files_theirs(KERNELS_VARIABLE) || value_in(environ, DISABLE_VARIABLE)))
		return;
	if (hello != &early)
		syscall(SYS_munmap, hello, sizeof *hello);
	hello = &early;
	if (!make_home())
		return;
	answer.flags = ANSWER_CACHE | ANSWER_TEMPORARY | (value_in(environ, "MIOPEN_FIND_ENFORCE") ? ANSWER_FORCED : 0);
	CLOSING int given_fd = open_given(), cache_fd = open_at(AT_FDCWD, cache, O_DIRECTORY);

	/* In this order, nothing that is the user's can pass for the process's work. */
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		files_copy_records(given_fd, fds[sources[i]], sources[i] == FD_TASK_RECORDS);
	files_copy_records(cache_fd, given_fd, false);
}

static void keep_given(void)
{
	CLOSING int given_fd = open_given(), cache_fd = open_at(AT_FDCWD, cache, O_DIRECTORY);

	files_copy_records(given_fd, cache_fd, false);
}

static void say_hello(void)
{
	char path[HELLO_PATH_SIZE];
	CLOSING int terms_fd = open_at(AT_FDCWD, JOIN(path, run_path, "/" TERMS_FILE), O_RDONLY);
	int fds[HELLO_FDS];

	syscall(SYS_read, terms_fd, &terms, sizeof terms);
	greeter = syscall(SYS_getpid);
	add_environment();
	open_hello_fds(fds);
	if (!make_home() || !request_send(REQUEST_HELLO, name, fds, terms.wait_ms, &answer))
		go_alone(fds);
	else if (answer.flags & ANSWER_REFUSED)
		refuse("the step's report says why");
	else if (answer.flags & ANSWER_FORCED)
		keep_given();
	for (size_t i = 0; i < HELLO_FDS; i++)
		close_fd(&fds[i]);
}

static void greet_once(void)
{
	KEEP_ERRNO;

	take_lock();
	if (!greeted)
		say_hello();
	greeted = true;
	release_lock();
}

/* What the process would see without us. */
static const char *users_value(const char *variable)
{
	const char *value = value_in(environ, variable), *sysdb = value_in(environ, OUR_SYSTEM_VARIABLE);

	if (equal(variable, SYSTEM_VARIABLE) && value && sysdb && equal(value, sysdb))
		return answer.flags & ANSWER_SYSDB ? value : NULL;
	return after(variable, "MIOPEN_") && files_ours(variable) ? files_theirs(variable) : value;
}

const char *session_temporary_dir(void)
{
	greet_once();
	return answer.flags & ANSWER_TEMPORARY ? temporary : NULL;
}

const char *session_getenv(const char *variable)
{
	const bool is_cache = equal(variable, DB_VARIABLE) || equal(variable, KERNELS_VARIABLE);
	const bool is_system = equal(variable, SYSTEM_VARIABLE), is_disabling = equal(variable, DISABLE_VARIABLE);

	if (equal(variable, "TMPDIR") && session_temporary_dir())
		return temporary;
	if (is_cache || is_system || is_disabling)
		greet_once();
	if (answer.flags & ANSWER_CACHE && (is_cache || is_disabling))
		return is_cache ? cache : NULL;
	if (answer.flags & ANSWER_SYSTEM && is_system)
		return system_dir;
	const char *value = users_value(variable);

	if (after(variable, "MIOPEN_"))
		session_note(variable, value ? value : "");
	return value;
}

/* It gets a directory that nobody warms or saves. */
const char *session_getenv_of_second(const char *variable)
{
	static char second[HELLO_PATH_SIZE];

	if (equal(variable, SYSTEM_VARIABLE) && value_in(environ, OUR_SYSTEM_VARIABLE))
		return NULL;
	if (!equal(variable, DB_VARIABLE) && !equal(variable, KERNELS_VARIABLE))
		return users_value(variable);
	greet_once();
	if (terms.strict)
		refuse("it has loaded two builds of MIOpen");
	return answer.flags & ANSWER_CACHE ? JOIN(second, home, "/second") : users_value(variable);
}

const char *session_getenv_of_compiler(const char *variable)
{
	static char dir[HELLO_PATH_SIZE];
	const char *value = value_in(environ, variable);

	if (value || !(answer.flags & ANSWER_CACHE) || !equal(variable, COMPILER_CACHE_VARIABLE))
		return value;
	return JOIN(dir, run_path, "/" COMPILER_CACHE_DIR);
}

/* MIOpen loads a kernel that it has compiled before it saves it. */
void session_loads_kernel(void)
{
	KEEP_ERRNO;

	take_lock();
	for (size_t i = 0; i < COUNT_OF(compiler_variables); i++)
		add_variable(compiler_variables[i]);
	release_lock();
	if (terms.strict && files_has_unguarded(AT_FDCWD, cache))
		refuse("the store has no kernels for this GPU; run the program with persist first");
	__atomic_fetch_add(&hello->loads, 1, __ATOMIC_RELAXED);
}

void session_end(void)
{
	if (!(answer.flags & ANSWER_CACHE))
		return;
	CLOSING int cache_fd = open_at(AT_FDCWD, cache, O_DIRECTORY);
	struct answer done;

	if ((!(answer.flags & ANSWER_FORCED) && !(hello->flags & HELLO_TUNES) && !files_has_new_tuning(cache_fd)) ||
	    request_send(REQUEST_GOODBYE, name, NULL, terms.wait_ms, &done) ||
	    (hello->flags & HELLO_RETURNED && syscall(SYS_getpid) != greeter))
		return;
	char path[HELLO_PATH_SIZE];
	CLOSING int given_fd = open_at(AT_FDCWD, JOIN(path, home, "/" GIVEN_DIR), O_DIRECTORY);
	CLOSING int task_fd = files_open_named(files_ours(DB_VARIABLE));
	CLOSING int named_fd = files_open_named(files_theirs(DB_VARIABLE));

	session_flag(HELLO_RETURNED);
	files_return_records(task_fd, cache_fd, given_fd);
	files_return_records(named_fd, cache_fd, given_fd);
}

__attribute__((destructor)) static void end(void)
{
	KEEP_ERRNO;

	session_end();
}
