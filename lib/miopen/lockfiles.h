/* miopen/lockfiles.h: the files with which MIOpen locks its find and perf files. Up to ROCm 7.1 they lie in the
 * temporary directory, and later beside the records. */
#pragma once

#include "util/fs.h"

#define LOCKFILES_DIR "miopen-lockfiles"
#define LOCKFILES_FALLBACK "/tmp"

/* The temporary directory of a process with that environment (see variables.h). */
const char *lockfiles_temporary_dir(struct bytes environment);

struct record_lock {
	int fds[2];
};

#define RECORD_LOCK_OPEN ((struct record_lock){ { -1, -1 } })

/* Takes the lock of `file` in both directories, or fails with EBUSY after a moment. `records->path` must be spelt as
 * MIOpen was given it. */
int lockfiles_take(struct record_lock *lock, const struct dir *records, const struct dir *temporary, const char *file,
		   struct error *err);
void lockfiles_release(struct record_lock *lock);

/* Removes from TEMPORARY_DIR/miopen-lockfiles the caller's own locks of the databases in those directories. */
void lockfiles_remove(const char *temporary_dir, const struct names *db_dirs);
