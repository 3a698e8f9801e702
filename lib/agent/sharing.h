/* agent/sharing.h: the store while the step runs: when the outbox is saved, and what the courier is told. */
#pragma once

#include "agent/state.h"

void sharing_begin(struct agent *agent);

/* After each round, which may have added to the outbox. */
void sharing_note_round(struct agent *agent);

/* The clock_ms() at which there is something to start, or CLOCK_NEVER. */
int64_t sharing_due(const struct agent *agent);
void sharing_advance(struct agent *agent);

/* For the step's end. What is being written may still be completed: see sharing_is_busy(). */
void sharing_stop(struct agent *agent);
bool sharing_is_busy(const struct agent *agent);
void sharing_abandon(struct agent *agent);
