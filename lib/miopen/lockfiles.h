/* miopen/lockfiles.h: the lock files that MIOpen leaves in the temporary directory. */
#pragma once
#include "util/array.h"
#include "util/bytes.h"

/* The plugin, which links none of this layer, needs these too. */
#define LOCKFILES_DIR "miopen-lockfiles"
#define LOCKFILES_VARIABLES "TMPDIR", "TMP", "TEMP", "TEMPDIR"
#define LOCKFILES_FALLBACK "/tmp"

/* The temporary directory of a process with that environment (see variables.h). */
const char *lockfiles_temporary_dir(struct bytes environment);

/* Removes from TEMPORARY_DIR/miopen-lockfiles the caller's own locks of the databases in those directories. */
void lockfiles_remove(const char *temporary_dir, const struct names *db_dirs);
