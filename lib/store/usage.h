/* store/usage.h: the counts behind `miopen-cache stats`. A writer adds a file of its own, and now and then one of them
 * adds the files up, so that their number and size stay bounded. Through any kill or race, each counts exactly once. */
#pragma once
#include "store/last_use.h"
#include "store/maintenance.h"

#define USAGE_NO_USER UINT32_MAX

enum {
	USAGE_CAUSE_SIZE = 200,
	/* So many files are worth adding up. */
	USAGE_DUE_AT = 32,
	/* A sum keeps so many of the latest rows with their job, and so many in all. */
	USAGE_JOB_ROWS = 1000,
	USAGE_ROWS = 6000,
};

struct usage_counts {
	uint64_t steps, loaded, compiled, shared, evicted;
};

/* As rows grow old they are summed by day, without job and cause; and at last into one, with only a time. */
struct usage_row {
	int64_t time; /* of the latest that it counts */
	uint64_t job; /* 0 for none */
	uint32_t uid;
	char name[STORE_NAME_SIZE];
	struct library_key build;
	struct usage_counts counts;
	char cause[USAGE_CAUSE_SIZE]; /* of the compiles, if one is known */
};

struct usage_rows {
	struct usage_row *items;
	size_t count, capacity;
};

void usage_counts_add(struct usage_counts *sum, const struct usage_counts *more);

/* The local date as a number, such as 20260302. */
int usage_day(int64_t time);

/* Fails with ENOENT, and makes nothing, if nothing was ever saved to the store. */
int usage_add(const struct store *store, const struct usage_row *rows, size_t count, struct error *err);

/* Adds up `most` files at most, if that is due and nobody else is at it. */
int usage_tidy(const struct store *store, size_t most, struct error *err);

/* Replaces `rows` with all that is counted. A damaged file is no failure: it is named to `maintenance->fault`. */
int usage_read(const struct store *store, struct usage_rows *rows, const struct maintenance *maintenance,
	       struct error *err);
void usage_rows_free(struct usage_rows *rows);
