/* transfer/recover.h: finishes the user's run directories that nobody owns any more. */
#pragma once
#include "node/report.h"

/* A child's work, from a `struct step` to a `struct counts` of what it saved: recovers every orphan on the node. */
int recover_all(const void *step, void *counts, struct error *err);

/* At the end of the job of `step`: recovers what its steps left, and removes what they shared. */
void recover_job(const struct step *step);

/* In place of an agent that died: finishes `step` itself, and reports. */
void recover_step(const struct step *step, struct report *report);
