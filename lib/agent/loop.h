/* agent/loop.h: the agent's event loop. */
#pragma once
#include "agent/state.h"

/* Waits for something to happen, but not past `deadline`, and deals with it. */
void loop_turn(struct agent *agent, int64_t deadline);
