/* agent/review.h: after anything has happened in a cache, brings the agent's picture of it up to date, and acts. */
#pragma once
#include "agent/state.h"

/* Reviews the caches that are due, with at most one scan of the processes. */
void review_due(struct agent *agent);

/* Whether no review and no fill is under way. */
bool review_is_settled(const struct agent *agent);
