/* transfer/compaction.h: lets steps keep a store tidy, so that no site needs a cron job. */
#pragma once
#include "store/layout.h"

/* Compacts the shelf in a process that nobody waits for. */
void compaction_start(struct store *store, const struct shelf *shelf);
