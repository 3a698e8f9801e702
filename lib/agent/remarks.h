/* agent/remarks.h: what the run directory has to add to the report at the step's end. */
#pragma once

#include "agent/state.h"

/* Where the node compiled, this may ask the store whether to say so and what the cause was, until the deadline. */
void remarks_add(struct agent *agent, int64_t deadline);
