/* agent/sharing.h: when the outbox goes to the store while the step runs. */
#pragma once

#include "agent/state.h"

/* After each round, which may have added to the outbox. */
void sharing_note_round(struct agent *agent);

/* The clock_ms() at which there is something to start, or CLOCK_NEVER. */
int64_t sharing_due(const struct agent *agent);
void sharing_advance(struct agent *agent);
