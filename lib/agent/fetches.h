/* agent/fetches.h: reads the store once for each build, when its first process says hello. */
#pragma once

#include "agent/state.h"

/* NULL if memory ran out. */
struct fetch *fetches_get(struct agent *agent, const struct client *client);
/* Whether a process with that deadline still waits for it. */
bool fetches_is_awaited(const struct fetch *fetch, int64_t deadline);

/* When one that has failed is tried again, as a time of clock_ms(); CLOCK_NEVER while no process would gain by it. */
int64_t fetches_retry_due(const struct agent *agent, const struct fetch *fetch);

void fetches_advance(struct agent *agent);
void fetches_abandon(struct agent *agent);
