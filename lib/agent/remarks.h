/* agent/remarks.h: what the run directory has to add to the report at the step's end. */
#pragma once

#include "agent/state.h"

void remarks_add(struct agent *agent);
