#include "transfer/proc.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "miopen/library.h"
#include "util/fs.h"
#include "util/text.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#define DELETED " (deleted)"

#define KERNEL_THREAD 0x00200000
#define FIRST_PROCESS_PLACE 256

/* Fields of /proc/PID/stat. */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_FLAGS = 9,
	FIELD_STARTED = 22,
	FIELD_STACK = 28
};

int proc_open(pid_t pid, const char *name, int flags)
{
	char path[64];

	text_format(path, sizeof path, "/proc/%d/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

int proc_watch(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

int proc_read_process(pid_t pid, struct process *process)
{
	cleanup_close int fd = proc_open(pid, "stat", O_RDONLY);
	char line[1024], *rest;
	const ssize_t size = fd < 0 ? -1 : read(fd, line, sizeof line - 1);

	if (size <= 0)
		return -1;
	line[size] = '\0';
	/* The program's name, in parentheses, may hold anything. */
	char *fields = strrchr(line, ')');
	int number = FIELD_STATE;
	*process = (struct process){ .pid = pid };
	for (char *field = fields ? strtok_r(fields + 1, " ", &rest) : NULL; field && number <= FIELD_STACK;
	     field = strtok_r(NULL, " ", &rest), number++) {
		if (number == FIELD_STATE && strchr("ZX", *field))
			return -1;
		if (number == FIELD_FLAGS && strtoul(field, NULL, 10) & KERNEL_THREAD)
			return -1;
		if (number == FIELD_PARENT)
			process->parent = (pid_t)strtol(field, NULL, 10);
		if (number == FIELD_STARTED)
			process->started = strtoull(field, NULL, 10);
		if (number == FIELD_STACK)
			process->stack = strtoull(field, NULL, 10);
	}
	return number > FIELD_STACK ? 0 : -1;
}

bool proc_is_alive(const struct process *process)
{
	struct process now;

	return process->pid && proc_read_process(process->pid, &now) == 0 && proc_is_same(&now, process);
}

static int compare_pids(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

int proc_list(struct processes *processes, pid_t first)
{
	DIR *proc = opendir("/proc");
	const uid_t uid = getuid();
	const struct dirent *entry;

	processes->count = 0;
	if (!proc)
		return -1;
	/* A process's place in the directory is a little above its id. A seek among the other entries may end the list.
	 */
	if (first >= FIRST_PROCESS_PLACE)
		seekdir(proc, first);
	while ((entry = readdir(proc))) {
		struct process process, *added;
		struct stat status;
		uint64_t pid;

		if (text_to_number(entry->d_name, &pid) && pid >= (uint64_t)first &&
		    fstatat(dirfd(proc), entry->d_name, &status, 0) == 0 && status.st_uid == uid &&
		    proc_read_process((pid_t)pid, &process) == 0 && (added = array_add(processes)))
			*added = process;
	}
	closedir(proc);
	if (processes->count)
		qsort(processes->items, processes->count, sizeof *processes->items, compare_pids);
	return 0;
}

const struct process *proc_find(const struct processes *processes, pid_t pid)
{
	const struct process key = { .pid = pid };

	return processes->count ? bsearch(&key, processes->items, processes->count, sizeof key, compare_pids) : NULL;
}

static FILE *open_stream(pid_t pid, const char *name)
{
	cleanup_close int fd = proc_open(pid, name, O_RDONLY);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (stream)
		take_fd(&fd);
	return stream;
}

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_mapping(char *line, struct mapping *mapping)
{
	char *path = strchr(line, '/'), *at;

	if (!path || !strstr(path, "libMIOpen"))
		return false;
	path[strcspn(path, "\n")] = '\0';
	mapping->deleted = text_ends_with(path, DELETED);
	if (mapping->deleted)
		path[strlen(path) - strlen(DELETED)] = '\0';
	mapping->address = strtoull(line, NULL, 16);
	if (!library_has_name(path) || !(at = strchr(line, ' ')) || !(at = strchr(at + 1, ' ')) ||
	    strtoull(at, &at, 16) != 0)
		return false;
	mapping->major = (unsigned)strtoul(at, &at, 16);
	mapping->minor = (unsigned)strtoul(at + 1, &at, 16);
	mapping->inode = strtoull(at, NULL, 10);
	text_copy(mapping->path, sizeof mapping->path, path);
	return true;
}

int proc_find_library(pid_t pid, struct mapping *mapping)
{
	cleanup_fclose FILE *maps = open_stream(pid, "maps");
	cleanup_free char *line = NULL;
	struct mapping next = { 0 };
	size_t size = 0;
	bool found = false;

	if (!maps)
		return errno == EACCES || errno == EPERM ? -1 : 0;
	while (getline(&line, &size, maps) > 0) {
		if (!parse_mapping(line, &next))
			continue;
		if (!found)
			*mapping = next;
		mapping->several |= next.inode != mapping->inode;
		found = true;
	}
	return found;
}

int proc_read_environment(pid_t pid, struct buffer *environment)
{
	char path[64];

	text_format(path, sizeof path, "/proc/%d/environ", pid);
	if (fs_read_file(AT_FDCWD, path, 8 << 20, environment) == 0)
		return 0;
	environment->size = 0;
	return -1;
}

/* A line of /proc/locks or fdinfo: "1: LEASE BREAKING UNLCK PID MAJOR:MINOR:INODE 0 EOF", or "1: -> LEASE BREAKER ..."
 * for each process that waits for the lock above. */
struct lock_line {
	bool waits, excludes;
	pid_t pid;
	uint64_t inode;
};

static bool parse_lease(char *line, struct lock_line *lock)
{
	char *at = strstr(line, "LEASE"), *rest, *words[5];

	*lock = (struct lock_line){ .waits = strstr(line, "->") != NULL };
	for (size_t i = 0; i < COUNT_OF(words); i++, at = NULL)
		if ((!i && !at) || !(words[i] = strtok_r(at, " ", &rest)))
			return false;
	lock->excludes = !strcmp(words[1], "BREAKING") || !strcmp(words[2], "WRITE");
	lock->pid = (pid_t)strtol(words[3], NULL, 10);
	if ((at = strrchr(words[4], ':')))
		lock->inode = strtoull(at + 1, NULL, 10);
	return true;
}

size_t proc_lease_waiters(int fd, pid_t *pids, size_t most)
{
	cleanup_fclose FILE *locks = fopen("/proc/locks", "re");
	struct lock_line lock;
	struct stat status;
	char line[256];
	size_t count = 0;
	bool ours = false;

	if (!locks || fstat(fd, &status) < 0)
		return 0;
	while (count < most && fgets(line, sizeof line, locks)) {
		const bool lease = parse_lease(line, &lock);

		if (!lock.waits)
			ours = lease && lock.pid == getpid() && lock.inode == status.st_ino;
		else if (ours && lease && lock.pid > 0)
			pids[count++] = lock.pid;
	}
	return count;
}

bool proc_holds_lease(int fd)
{
	char line[256];
	struct lock_line lock;
	struct stat status;

	text_format(line, sizeof line, "/proc/self/fdinfo/%d", fd);
	cleanup_fclose FILE *locks = fopen(line, "re");
	const bool only_this_file = locks != NULL;
	/* Older kernels close a non-dumpable process's fdinfo even to itself. */
	if (!locks)
		locks = fopen("/proc/locks", "re");
	if (!locks || fstat(fd, &status) < 0)
		return false;
	while (fgets(line, sizeof line, locks))
		if (parse_lease(line, &lock) && !lock.waits && lock.excludes &&
		    (only_this_file || lock.inode == status.st_ino))
			return true;
	return false;
}
