/* agent/agent.h: the process that serves one step on one node, as its user, from Prepare to Clean up. */
#pragma once
#include "node/step.h"

/* Speaks protocol/control.h on `control_fd`. It never waits for shared storage itself: its children do. */
void agent_main(const struct step *step, int control_fd);
