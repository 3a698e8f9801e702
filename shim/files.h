/* files.h: the directories that a process with MIOpen names, and the few things that the shim itself does there. */
#pragma once

#include "protocol/hello.h"

#include <stdbool.h>

/* A variable's value if it leads into the run directory; and the user's own value, which ours may have replaced. */
const char *files_ours(const char *variable);
const char *files_theirs(const char *variable);

bool files_make_dir(const char *path);
/* Opens a directory that MIOpen was to use, and makes it first as MIOpen would. `path` may be NULL. */
int files_open_named(const char *path);
/* Opens a path, and tells its real one, or "". */
int files_open_real(const char *path, int flags, char real[HELLO_PATH_SIZE]);

/* Adds one directory's find and perf files to another's, whose own records still win. With `only_touched`, it leaves
 * out files that hold nothing but what we wrote. */
void files_copy_records(int to_fd, int from_fd, bool only_touched);
/* The same for a tuning's results, which win unless the directory `given_fd` has them too. That may be -1. */
void files_return_records(int to_fd, int from_fd, int given_fd);

/* Whether MIOpen has written a perf file there. */
bool files_has_new_tuning(int dir_fd);
/* Whether MIOpen has made a kernel database there, or below, that the agent has not guarded. */
bool files_has_unguarded(int parent_fd, const char *name);
