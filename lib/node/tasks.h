/* node/tasks.h: remembers a step's tasks, so that its run directory stays while they run, even without an agent. */
#pragma once

#include "node/rundir.h"

void tasks_remember(const struct rundir *run, pid_t pid);
bool tasks_live_on(const struct rundir *run);
