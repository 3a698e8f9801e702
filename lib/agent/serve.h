/* agent/serve.h: decides what an opener that waits for a lease gets. */
#pragma once
#include "agent/users.h"

/* Takes one step for a slot that is SLOT_WANTED. If it has to wait, a later review calls this again. */
void serve_slot(struct agent *agent, struct slot *slot);

/* Where there are no leases: fills the `eager` slots for the key `library`. */
void serve_eagerly(struct agent *agent);

/* In `strict`, ends the cache's users if they could compile unnoticed. */
void serve_enforce_strict(struct agent *agent, struct cache *cache);
