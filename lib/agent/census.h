/* agent/census.h: finds out which processes use which cache. */
#pragma once
#include "agent/state.h"

/* Looks through /proc for new users of the caches that are `reviewing`. */
void census_take(struct agent *agent);

/* Asks the kernel who waits for the slot's lease, and adds those that have, or may have, libMIOpen. Returns whether
 * there is one. */
bool census_of_openers(struct agent *agent, const struct slot *slot);

/* Whether some process was started with the cache's path, and so may yet load libMIOpen and use it. */
bool census_has_candidate(const struct agent *agent, const struct cache *cache);
