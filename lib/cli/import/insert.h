/* cli/import/insert.h: adds foreign entries to a shelf. Their generations mean nothing there, so each gets a new one.
 */
#pragma once
#include "cli/scope.h"

/* What became of the entries. */
struct insert_result {
	uint64_t added, replaced, present;
	uint64_t differing, forgotten; /* left out for want of `replace` */
};

struct insert_request {
	const struct shelf *shelf;
	struct spool *spool;
	bool replace;
	/* NULL, or for a file's find records, which do not say whether a system database helped to make them: the
	 * switches under which a job without one has saved or forgotten the same. */
	const char *systemless_switches;
};

/* Adds what the shelf has never had, and with `replace` also what differs from it or was forgotten. */
int insert_entries(struct scope *scope, const struct insert_request *wanted, struct insert_result *result,
		   struct error *err);
