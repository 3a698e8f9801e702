/* transfer/finish.h: the end of a step, the same whether its agent lived to see it or not. */
#pragma once
#include "node/report.h"
#include "node/rundir.h"

/* Collects for a step that has no agent any more. Returns false if another try could get more. */
bool finish_collect(const struct step *step, const struct rundir *run, struct report *report, int64_t deadline);

/* Saves the outbox, and completes the report's counts. */
void finish_save(const struct step *step, const struct rundir *run, struct report *report, int64_t deadline);

/* Notes a temporary directory in which MIOpen may have left lock files. */
void finish_remember_tmpdir(const struct rundir *run, const char *path);

/* Removes from those temporary directories, and from /tmp, the lock files of those caches. */
void finish_remove_locks(const struct names *tmpdirs, const struct names *db_dirs);

/* Removes the run directory and its lock files. Entries that could not be saved stay, within limits, for recovery.
 * The search for lock files costs a fork, and is made only if `maybe_used` or a temporary directory was noted. */
void finish_clean(const struct step *step, const struct rundir *run, bool maybe_used);

/* Whether the directory was finished before, and holds only such entries. */
bool finish_is_kept(const struct rundir *run);
