/* transfer/compaction.h: lets steps keep a store tidy, so that no site needs a cron job. */
#pragma once
#include "node/step.h"
#include "store/layout.h"

/* Compacts the shelf in a process that nobody waits for. */
void compaction_start(const struct step *step, struct store *store, const struct shelf *shelf);
