/* transfer/finish.h: the end of a step, the same whether its agent lived to see it or not. */
#pragma once
#include "node/report.h"
#include "node/rundir.h"

enum finish_outcome {
	FINISH_DONE,
	FINISH_LATE /* another try could get more */
};

/* Collects from every process's directory, and sets the report's tally. Where the node is short of space, it saves in
 * between. */
enum finish_outcome finish_collect(const struct step *step, const struct rundir *run, struct report *report,
				   int64_t deadline);

/* Saves the outbox, and completes the report's counts. */
void finish_save(const struct step *step, const struct rundir *run, struct report *report, int64_t deadline);

/* Removes the run directory and its lock files. Entries that could not be saved stay, within limits, for recovery. */
void finish_clean(const struct step *step, const struct rundir *run);

/* Whether the directory was finished before, and holds only such entries. */
bool finish_is_kept(const struct rundir *run);
/* Whether it has waited for longer than entries are kept. */
bool finish_is_expired(const struct rundir *run);
