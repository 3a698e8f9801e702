/* transfer/reporter.h: lets one of the many nodes that are not heard say that it compiled. The first to make an empty
 * file in the store is that one, so only a step that may write there can be it. */
#pragma once

#include "node/step.h"

/* Whether this node is the first of its step to ask. False if the store does not tell by the deadline. */
bool reporter_volunteer(const struct step *step, int64_t deadline);
