/* transfer/system.h: a process's SYSTEM_DIR: links to all of MIOpen's real system directory, and to the node's shared
 * kernels. MIOpen opens only one system .kdb, so the system's own is never put aside for ours. */
#pragma once

#include "transfer/process.h"

/* The directory that MIOpen would read. `fd` is -1 if there is none. */
struct system {
	bool is_sure;
	int fd;
	const char *path; /* as the process sees it */
};

/* `fds` are those of its hello, and `heeds_variable` says whether MIOpen is told MIOPEN_SYSTEM_DB_PATH. */
struct system system_find(const struct hello *hello, const int fds[HELLO_FDS], bool heeds_variable);

/* Makes the links if the system is sure. Sets the profile's `may_share_kernels` and `has_system_find_db`. */
void system_link(struct process *process, const struct system *system, struct circumstances *circumstances);

/* Whether the kernels of that cache file can be given as the system's. */
bool system_can_share(const struct process *process, const char *file);
/* Gives them so. `kernels` is the path of the shared database. */
int system_share(const struct process *process, const char *kernels, struct error *err);
bool system_shares(const struct process *process, const char *kernels);

/* Adds the cache files for which the system has a .kdb of its own. */
void system_list_kernel_files(const struct process *process, struct names *files);
