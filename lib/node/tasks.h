/* node/tasks.h: remembers a step's tasks, so that its run directory stays while they run, even without an agent. */
#pragma once

#include "node/rundir.h"

void tasks_remember(const struct rundir *run, pid_t pid);
bool tasks_live_on(const struct rundir *run);

/* Whoever holds the other end of the control line may yet start tasks, and ends the step for an agent that died. */
void tasks_remember_starter(const struct rundir *run, int control_fd);
bool tasks_starter_lives(const struct rundir *run);

/* Whether the step has process ids of its own, so that the answers above mean nothing here. */
bool tasks_are_out_of_sight(const struct rundir *run);
