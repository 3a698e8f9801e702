/* transfer/process.h: the directory of one process that uses MIOpen. No variable names it and no other build meets it,
 * so whatever differs there from what we gave is that process's work. Beside what protocol/hello.h names, it has:
 *
 *   profile    what the agent made of the hello
 *   theirs/    segments of the user's own records
 *   known/     for each cache file: what was given, what has been seen since, and how far both have come
 *   compiled   a count
 *
 * A task's cache that is warmed for programs without the shim has such a directory too, but lies in RUN/caches.
 */
#pragma once

#include "miopen/context.h"
#include "node/report.h"
#include "node/rundir.h"

#define THEIRS_DIR "theirs"
#define KNOWN_DIR "known"
/* Before a task cache's name, in RUN/processes. */
#define TASK_CACHE_PREFIX "cache-"

struct profile {
	uint32_t layout; /* so that another release's helper takes it for nothing else */
	struct build build;
	struct circumstances circumstances;
	struct context context;
	struct digest theirs; /* of which files of the user's it is served */
	char task[16];
	uint32_t answer;	/* `enum answer_flag` */
	bool is_known;		/* its build and its context; else nothing is given to it or taken from it */
	bool may_share_kernels; /* SYSTEM_DIR links to all of its real system directory */
	bool has_own_locks;	/* MIOpen's lock files lie in its directory, so records can be delivered */
	bool names_gpu;		/* a variable overrides what the node's driver says */
};

struct process_record {
	struct profile profile;
	struct hello hello;
};

struct process {
	char name[REQUEST_NAME_SIZE];
	struct dir home, cache, known;
	struct profile profile;
};

#define PROCESS_CLOSED ((struct process){ .home.fd = -1, .cache.fd = -1, .known.fd = -1 })
#define cleanup_process cleanup(process_close)

bool process_is_name(const char *name);
static inline bool process_is_task_cache(const struct process *process)
{
	return process->profile.circumstances.without_shim;
}

/* Opens the directories. A process that no agent answered gets the profile that its hello alone allows. */
int process_open(struct process *process, const struct rundir *run, const char *name, struct error *err);
void process_close(struct process *process);

/* Both fail with EBADMSG unless all of the hello's sizes and strings are sound. */
int process_read_hello(const struct process *process, struct hello *hello, struct error *err);
int process_check_hello(struct hello *hello, struct error *err);
/* The variables and calls up to the hello. */
struct bytes process_words(const struct hello *hello);
/* Sets all that the hello alone tells. */
void process_profile_of(struct profile *profile, const struct hello *hello, struct circumstances circumstances);
int process_write_profile(const struct process *process, struct error *err);

/* Which of a process's entries were made in the context of its profile, as far as its hello tells by now. */
struct trust {
	bool kernels, find_records, perf_records;
};

struct trust process_trust(const struct profile *profile, const struct hello *hello);
struct trust process_trust_now(const struct process *process);

/* Whether a variable or a call has told it to tune. The store may have had the results already. */
bool process_is_forced(const struct process *process);
/* Whether any of its `files` of tunings holds more than we wrote. */
bool process_has_new_tuning(const struct process *process, const struct names *files);

/* Whether neither the process nor a child that it forked can use the directory any more. */
bool process_has_ended(const struct rundir *run, const char *name);
/* Whether any that has the shim can, answered or not. */
bool process_any_lives(const struct rundir *run);

/* Lists its cache files. Unless `watch_fd` is -1, inotify then tells of changes; returns whether that worked. */
bool process_list_files(const struct process *process, int watch_fd, struct names *files);

/* Differs once the file, or the -wal beside it, has been written or replaced. */
struct stamp {
	uint64_t inode, size, wal_size;
	int64_t changed_ns, wal_changed_ns;
};

struct stamp process_stamp(const struct process *process, const char *file);

/* Whether the file holds nothing but what we wrote. */
static inline bool stamp_is_untouched(const struct stamp *stamp)
{
	return !stamp->wal_size && stamp->changed_ns % 1000000000 == UNTOUCHED_NS;
}

/* How far one of its files has been collected from and delivered to. */
struct bookmark {
	struct stamp collected; /* the file's state when all of it had been collected */
	int64_t row;		/* MIOpen's last kernel that was */
	int64_t delivered;	/* the last of the stock's kernels or segments that it has */
};

struct bookmark process_read_bookmark(const struct process *process, const char *file);
int process_write_bookmark(const struct process *process, const char *file, const struct bookmark *bookmark,
			   struct error *err);

/* A name in one directory for a cache file, whose path may have a slash: PREFIX.FILE. */
struct flat_name {
	char text[FILE_PATH_SIZE + 32];
};

struct flat_name process_flat_name(const char *prefix, const char *file);

/* Removes its files of find records, and all that is known of them. */
int process_drop_find_records(const struct process *process);

void process_count_compiled(const struct process *process, uint64_t kernels);
/* Some of its kernels cannot be read, so nobody knows which of its loads were compiles. */
void process_lose_count(const struct process *process);
/* Adds what it loaded and compiled to the step's tally, and removes the directory. */
void process_remove(const struct rundir *run, const char *name);
/* Of all the step's processes, removed or not. */
struct tally process_tally(const struct rundir *run);
