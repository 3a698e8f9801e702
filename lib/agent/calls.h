/* agent/calls.h: the agent's socket, and the requests that come there. */
#pragma once

#include "agent/state.h"

int calls_listen(struct agent *agent, struct error *err);
bool calls_are_accepted(const struct agent *agent);
void calls_advance(struct agent *agent);
/* From now on, whoever asks is on their own at once. */
void calls_stop(struct agent *agent);

/* Makes RUN/caches/NAME. */
int calls_make_task_cache(const struct agent *agent, const char *name, struct error *err);
