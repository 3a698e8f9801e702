/* agent/loop.h: waits for anything that the agent waits for, and deals with it. */
#pragma once

#include "agent/state.h"

/* Waits at most until `deadline`, a time of clock_ms(). */
void loop_turn(struct agent *agent, int64_t deadline);
