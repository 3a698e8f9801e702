/* transfer/usage.h: leaves in the store what a persist step did on this node, for `miopen-cache stats`, and which
 * builds it used, for `gc` and eviction. */
#pragma once
#include "node/report.h"
#include "node/rundir.h"

/* The node that `counts_the_step`, its first, always writes, and another only if it compiled. The work goes on by
 * itself after a moment, and cannot fail. A second call for one run directory counts only what is new. */
void usage_record(const struct step *step, const struct rundir *run, const struct report *report, bool counts_the_step);
