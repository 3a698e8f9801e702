/* cli/export/left_out.h: counts the find records that an export leaves out because of their context. */
#pragma once
#include "cli/scope.h"
#include "transfer/sources.h"

/* Starts as all zeroes. */
struct left_out {
	uint64_t find_records; /* keys of which no record suits */
	struct names switches; /* under which they were made, for the first few */
};

/* Adds those of one of the scope's files of find records. */
int left_out_count(struct left_out *left_out, const struct scope *scope, const struct sources *seeds, const char *file,
		   struct error *err);
