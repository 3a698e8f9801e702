/* agent/saving.h: runs the collector and the saver: at checkpoints, before a file changes hands, and at the end. */
#pragma once
#include "agent/state.h"

/* Sets the first checkpoint, with a step's nodes spread over the interval. */
void saving_begin(struct agent *agent);

void saving_advance(struct agent *agent);

/* When saving_advance() is next due. An agent with nothing new never wakes. */
int64_t saving_due(const struct agent *agent);

bool saving_is_collecting(const struct agent *agent);
