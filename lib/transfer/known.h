/* transfer/known.h: what a process's file of records is known to hold: what we gave it, and what we have seen since. */
#pragma once

#include "transfer/baseline.h"
#include "transfer/process.h"

#define GIVEN_PREFIX "given"

struct known {
	struct baseline given, seen;
};

#define cleanup_known cleanup(known_free)

/* Fills one that is all zeroes. */
int known_read(struct known *known, const struct process *process, const char *file, struct error *err);
/* NULL for a key of which nothing is known. */
const struct baseline_item *known_find(const struct known *known, struct bytes key);
/* Whether the record is the process's work, and has not been seen yet. A record that was only timed again is not. */
bool known_is_news(const struct baseline_item *item, enum file_kind kind, const struct record *record);

/* Additions count from known_write() on. */
int known_add(struct known *known, enum file_kind kind, const struct record *record, uint64_t generation,
	      enum baseline_state state, struct error *err);
int known_write(struct known *known, const struct process *process, const char *file, struct error *err);

void known_free(struct known *known);
