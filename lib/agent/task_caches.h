/* agent/task_caches.h: at a step's end, returns the tunings that programs without the shim have left in the tasks'
 * directories. Nothing tells of their exits. */
#pragma once

#include "agent/state.h"

void task_caches_return(struct agent *agent, int64_t deadline);
