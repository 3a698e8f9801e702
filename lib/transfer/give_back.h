/* transfer/give_back.h: frees the node's disk of the kernels that we put there. MIOpen fails when it cannot write its
 * cache, but only compiles when a kernel is missing. */
#pragma once

#include "node/space.h"
#include "transfer/process.h"

/* A strict program would fail without its kernels. */
static inline bool give_back_applies(const struct step *step)
{
	return mode_warms(step->settings.mode) && !step_is(step, MODE_STRICT);
}

/* Sets a little space aside, as emptying a database begins with writing to it. */
void give_back_prepare(struct space *space, bool is_large);

/* Empties the stock's databases, and takes our copies out of the processes' own. The caller holds the lock of the
 * exchange. Returns whether nothing is left to try again. */
bool give_back_kernels(const struct rundir *run, struct notes *notes);
