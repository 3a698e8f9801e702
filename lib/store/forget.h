/* store/forget.h: withdraws entries with tombstones one generation above them. A job that was warmed with an entry
 * cannot pass that generation, so it cannot bring the entry back. */
#pragma once
#include "store/entry.h"
#include "store/layout.h"
#include "store/maintenance.h"

struct forget_request {
	struct store *store;
	const struct shelf *shelf;
	struct origin origin; /* of the tombstones */
	/* Sees each live entry, and sees it again if the reading has to start over. */
	bool (*matches)(void *context, const struct entry *entry);
	void *context;
};

/* Sets `*forgotten` to the number of entries that matched. Their tombstones are durable when it returns 0. */
int forget_entries(const struct forget_request *request, const struct maintenance *maintenance, uint64_t *forgotten,
		   struct error *err);
