/* transfer/theirs.h: the directories that a user names. Reading them can hang with their file system. */
#pragma once

#include "store/merge.h"
#include "transfer/process.h"

/* The generations of the user's records in THEIRS_DIR. The store's rank above the first alone. */
enum their_rank {
	RANK_HOME = 1,
	RANK_NAMED,
	RANK_TASK
};

enum directory_kind {
	DIRECTORY_NONE,	      /* the variable is ours, or unset */
	DIRECTORY_THROW_AWAY, /* on the node, and without a kernel database */
	DIRECTORY_KEPT,	      /* any other */
};

struct naming {
	bool by_default;
	enum directory_kind records, kernels;
	bool disables_cache;
};

enum ruling {
	RULING_OURS,
	RULING_OVERRIDDEN, /* ours, and the report says so */
	RULING_THEIRS
};

enum ruling theirs_rule(const struct naming *naming);
bool theirs_has_kernels(int dir_fd);
/* `fd` may be -1. */
enum directory_kind theirs_directory_kind(int fd);

/* A FUSE mount in a container answers only to processes of the container's user namespace. This joins that if need be.
 */
void theirs_reach(const int fds[HELLO_FDS]);

/* Checks the find and perf files of a directory, which may be -1, and adds them to the process's THEIRS_DIR. A file is
 * read once a node. */
void theirs_read(const struct rundir *run, struct process *process, int fd, enum their_rank rank, struct notes *notes);

/* Adds the cache files that it has the user's records of. */
void theirs_list_files(const struct process *process, struct names *files);
/* Adds the user's records of one cache file to the merge. */
int theirs_merge(const struct process *process, const char *file, struct merge *merge, struct error *err);
