/* agent/rounds.h: starts the rounds of transfer/exchange.h, one at a time, and answers the processes that they fill. */
#pragma once

#include "agent/state.h"

/* The clock_ms() at which the next is due or the present one is overdue, or CLOCK_NEVER. */
int64_t rounds_due(const struct agent *agent);
void rounds_advance(struct agent *agent);
/* Kills the present one, if any. The next takes its work up. */
void rounds_cancel(struct agent *agent);
