/* store/scan.h: all that a shelf holds: its merged entries, under every set of switches, and its tombstones. */
#pragma once
#include "store/entry.h"
#include "store/layout.h"
#include "store/maintenance.h"

struct scan_summary {
	struct build build; /* with the latest version and path that a segment names */
	uint64_t segments, bytes;
	/* These grow as the entries are read. */
	uint64_t live, tombstones;
	struct origin newest; /* of the live entries; all zeroes if there is none */
	uint64_t faults;      /* segments that are damaged or were skipped */
};

/* Each function may be NULL. */
struct scan_visitor {
	/* Comes before the entries, and again if the reading has to start over. */
	int (*begin)(void *context, const struct scan_summary *summary, struct error *err);
	/* In the order of entry_compare(); the bytes last for the call. */
	enum visit (*entry)(void *context, const struct entry *entry, struct error *err);
	void *context;
};

/* A shelf that does not exist is empty. `visitor` may be NULL. To copy a shelf to another store, add its entries to a
 * spool for `summary->build`, and publish that. */
int scan_shelf(const struct store *store, const struct shelf *shelf, const struct scan_visitor *visitor,
	       const struct maintenance *maintenance, struct scan_summary *summary, struct error *err);
