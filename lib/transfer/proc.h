/* transfer/proc.h: what /proc tells of the user's processes. None of it touches a process's own files. */
#pragma once
#include <sys/types.h>

#include "util/array.h"
#include "util/bytes.h"

/* One program in one process: it differs after an exec, and after the id has gone to another process. */
struct process {
	pid_t pid, parent;
	uint64_t started, stack;
};

struct processes {
	struct process *items;
	size_t count, capacity;
};

/* Where libMIOpen is mapped. */
struct mapping {
	uint64_t address, inode;
	unsigned major, minor;
	bool deleted;
	bool several; /* the process has more than one */
	char path[1024];
};

/* Fails if the process has ended. */
int proc_read_process(pid_t pid, struct process *process);

static inline bool proc_is_same(const struct process *a, const struct process *b)
{
	return a->pid == b->pid && a->started == b->started;
}

/* Whether it still runs, as this program or another. */
bool proc_is_alive(const struct process *process);

/* Lists the calling user's living processes from the id `first` on, sorted by id. */
int proc_list(struct processes *processes, pid_t first);

const struct process *proc_find(const struct processes *processes, pid_t pid);

/* 1 if libMIOpen is mapped, 0 if not, and -1 with errno if the process may not be looked at. */
int proc_find_library(pid_t pid, struct mapping *mapping);

/* The environment that the program started with. */
int proc_read_environment(pid_t pid, struct buffer *environment);

int proc_open(pid_t pid, const char *name, int flags);

/* A descriptor that is readable once the process has ended; -1 on kernels before 5.3. */
int proc_watch(pid_t pid);

/* The processes that wait for the lease on `fd`. The kernel takes some 10 ms over this. */
size_t proc_lease_waiters(int fd, pid_t *pids, size_t most);

/* Whether `fd` still keeps openers out. F_GETLEASE cannot tell a lease that is breaking from one that has broken. */
bool proc_holds_lease(int fd);
