#include "files.h"

#include "base.h"
#include "lines.h"

#include <dirent.h>
#include <limits.h>

const char *files_ours(const char *variable)
{
	const char *value = value_in(environ, variable);

	return value && *run_path && contains(value, run_path) ? value : NULL;
}

const char *files_theirs(const char *variable)
{
	char kept[128];
	const char *value = value_in(environ, files_ours(variable) ? JOIN(kept, KEPT_PREFIX, variable) : variable);

	return value && *value ? value : NULL;
}

bool files_make_dir(const char *path)
{
	return !syscall(SYS_mkdirat, AT_FDCWD, path, 0700);
}

int files_open_named(const char *path)
{
	const char *home = value_in(environ, "HOME");
	char full[PATH_MAX];

	/* Apptainer's --no-eval leaves our "${NAME:-PATH}" as it is. */
	if (!path || after(path, "${"))
		return -1;
	if (*path == '~' && home)
		JOIN(full, home, path + 1);
	else
		JOIN(full, path);
	const int fd = open_at(AT_FDCWD, full, O_DIRECTORY);

	if (fd >= 0 || errno != ENOENT || !*full)
		return fd;
	for (char *at = full + 1; *at; at++) {
		if (*at == '/') {
			*at = '\0';
			syscall(SYS_mkdirat, AT_FDCWD, full, 0777);
			*at = '/';
		}
	}
	syscall(SYS_mkdirat, AT_FDCWD, full, 0777);
	return open_at(AT_FDCWD, full, O_DIRECTORY);
}

int files_open_real(const char *path, int flags, char real[HELLO_PATH_SIZE])
{
	const int fd = open_at(AT_FDCWD, path, flags);
	char link[64];

	JOIN(link, "/proc/self/fd/", spell(&(struct decimal){ "" }, (unsigned)fd));
	const long length = syscall(SYS_readlinkat, AT_FDCWD, link, real, HELLO_PATH_SIZE);

	real[length > 0 && length < HELLO_PATH_SIZE ? length : 0] = '\0';
	return fd;
}

/* Whether the test holds for any name in the directory. It is made for each. */
static bool test_each(int parent_fd, const char *dir, bool (*test)(int dir_fd, const char *name, const void *context),
		      const void *context)
{
	CLOSING int fd = open_at(parent_fd, dir, O_DIRECTORY | O_NOFOLLOW);
	_Alignas(struct dirent64) char entries[1024];
	bool any = false;

	for (long size; (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
		for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
			const char *name = entries + at + offsetof(struct dirent64, d_name);

			any |= *name != '.' && test(fd, name, context);
		}
	}
	return any;
}

static bool is_perf_file(const char *name)
{
	return ends_with(name, ".udb.txt") || ends_with(name, ".updb.txt") || ends_with(name, ".udb");
}

struct copy {
	int to_fd;
	bool only_touched, is_return;
	int given_fd;
};

static void append(int to, const struct stat *target, int from, const struct stat *source, bool is_text)
{
	char piece[2048];

	/* The last line may lack its end. MIOpen skips empty ones. */
	if (target->st_size)
		syscall(SYS_write, to, "\n", 1);
	/* Whole lines at a time, as others may be adding too. */
	for (long at = 0, size; (size = syscall(SYS_pread64, from, piece, sizeof piece, at)) > 0; at += size) {
		long whole = size;

		while (is_text && whole && piece[whole - 1] != '\n')
			whole--;
		if ((size = syscall(SYS_write, to, piece, whole ? whole : size)) <= 0)
			break;
		if (is_text && !whole && at + size == source->st_size)
			syscall(SYS_write, to, "\n", 1);
	}
}

static bool copy_file(int from_dir_fd, const char *name, const void *context)
{
	const struct copy *copy = context;
	const bool is_text = ends_with(name, ".txt");
	CLOSING int from =
		is_perf_file(name) || ends_with(name, ".ufdb.txt") ? open_at(from_dir_fd, name, O_RDONLY) : -1;
	struct stat source, target;

	if (!stat_at(from, "", &source) || !S_ISREG(source.st_mode) ||
	    (copy->only_touched && source.st_mtim.tv_nsec == UNTOUCHED_NS))
		return false;
	CLOSING int to =
		(int)syscall(SYS_openat, copy->to_fd, name,
			     O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | (is_text ? O_APPEND : O_EXCL), 0666);

	if (!stat_at(to, "", &target))
		return false;
	if (copy->is_return && target.st_size) {
		CLOSING int blank_fd = open_at(copy->to_fd, name, O_RDWR);
		CLOSING int given_fd = open_at(copy->given_fd, name, O_RDONLY);

		lines_merge(to, blank_fd, from, given_fd, is_perf_file(name));
	} else {
		append(to, &target, from, &source, is_text);
	}
	if (!target.st_size)
		syscall(SYS_utimensat, to, NULL,
			(struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { source.st_mtime, UNTOUCHED_NS } }, 0);
	else if (target.st_mtim.tv_nsec == UNTOUCHED_NS)
		syscall(SYS_utimensat, to, NULL, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, target.st_mtim }, 0);
	return true;
}

void files_copy_records(int to_fd, int from_fd, bool only_touched)
{
	test_each(from_fd, ".", copy_file, &(struct copy){ .to_fd = to_fd, .only_touched = only_touched });
}

void files_return_records(int to_fd, int from_fd, int given_fd)
{
	test_each(from_fd, ".", copy_file, &(struct copy){ .to_fd = to_fd, .is_return = true, .given_fd = given_fd });
}

static bool is_new_tuning(int dir_fd, const char *name, const void *context)
{
	struct stat status;

	(void)context;
	return (is_perf_file(name) || ends_with(name, ".udb-wal")) && stat_at(dir_fd, name, &status) &&
	       status.st_size && status.st_mtim.tv_nsec != UNTOUCHED_NS;
}

bool files_has_new_tuning(int dir_fd)
{
	return test_each(dir_fd, ".", is_new_tuning, NULL);
}

static bool is_unguarded(int dir_fd, const char *name, const void *context)
{
	char guard[NAME_MAX + sizeof GUARDED_SUFFIX];
	struct stat status;

	(void)context;
	if (ends_with(name, ".ukdb"))
		return !stat_at(dir_fd, JOIN(guard, name, GUARDED_SUFFIX), &status);
	return files_has_unguarded(dir_fd, name);
}

bool files_has_unguarded(int parent_fd, const char *name)
{
	return test_each(parent_fd, name, is_unguarded, NULL);
}
