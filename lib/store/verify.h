/* store/verify.h: checks all that can be checked of a shelf, and repairs it. */
#pragma once
#include "store/layout.h"
#include "store/maintenance.h"

/* The functions add to it. */
struct verify_result {
	uint64_t segments, bytes;
	uint64_t entries;  /* sound ones, in each segment that has them */
	uint64_t lost;	   /* entries that are not, as far as headers tell */
	uint64_t faults;   /* segments and directories that something is wrong with */
	uint64_t repaired; /* of those faults */
};

/* Checks every checksum, the order, the index, each record with record_check(), and that nothing is world-writable.
 * What is bad is no failure: it is counted, and named through `maintenance->fault`. With `repairs` it replaces each
 * damaged segment with one of its sound entries. One that lies on the wrong shelf moves to its own. What is
 * world-writable or of a newer format is for a person to judge, and stays. */
int verify_shelf(struct store *store, const struct shelf *shelf, bool repairs, const struct maintenance *maintenance,
		 struct verify_result *result, struct error *err);
