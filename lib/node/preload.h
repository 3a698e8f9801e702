/* node/preload.h: writes the shim, which this program holds, into a run directory. */
#pragma once

#include "node/rundir.h"

/* Sets `entry` to what goes into LD_PRELOAD. Fails where no program could load that. */
int preload_install(const struct rundir *run, const struct step *step, char entry[PATH_MAX], struct error *err);

/* From now on the shim hands itself to no new program. */
int preload_retire(const struct rundir *run);
/* Whether any process may just have been handed it. */
bool preload_may_be_loading(const struct rundir *run);
