/* agent/remarks.h: what the run directory has to add to the report at the step's end. */
#pragma once

#include "agent/state.h"

/* Where the node ran cold and will say so, this asks the store for the cause, until the deadline. */
void remarks_add(struct agent *agent, int64_t deadline);
