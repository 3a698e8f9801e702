/* store/evict.h: removes kernels: first those of the builds that were used longest ago, and of a build the oldest.
 * Like a compaction it writes what stays before it deletes, so it is safe beside savers, readers and compactions.
 *
 * It needs free space for the shelf that it thins, and drops the damaged parts of its inputs. A kernel of generation 3
 * or more may have replaced a tombstone, so it leaves one, a generation below itself.
 */
#pragma once
#include "store/layout.h"
#include "store/lease.h"

struct evict_request {
	const struct store *store;
	const struct shelves *shelves; /* of kernels */
	const struct shelf *in_use;    /* its build goes last */
	uint64_t keep;		       /* bytes */
	uint64_t job;		       /* for the counts */
	struct lease *lease;
};

/* Duplicates go before any kernel does. Tombstones stay. It may fall short where others change a shelf meanwhile. */
int evict(const struct evict_request *request, struct error *err);
