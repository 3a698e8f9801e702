/* store/sweep.h: removes what killed writers left behind, and whole shelves. Files that are not ours always stay. */
#pragma once
#include "store/layout.h"
#include "store/maintenance.h"

/* A temporary is stale after so long without a change. Removing a live one would only make its writer try again. */
enum {
	SWEEP_STALE_SECONDS = 3600
};

/* The functions add to it. */
struct sweep_result {
	uint64_t segments, temporaries;
	uint64_t bytes;
};

/* Removes the stale temporary files and directories under `name`, or in all the store if that is NULL. */
int sweep_store(const struct store *store, const char *name, const struct maintenance *maintenance,
		struct sweep_result *result, struct error *err);

/* Likewise among the `names` of one directory. */
int sweep_listed(const struct dir *dir, const struct names *names, const struct maintenance *maintenance,
		 struct sweep_result *result, struct error *err);

/* Removes a shelf's segments and temporaries, then the shelf and its parents as far as they are empty. A segment of a
 * newer format stays, and is named as a fault. */
int sweep_shelf(const struct store *store, const struct shelf *shelf, const struct maintenance *maintenance,
		struct sweep_result *result, struct error *err);

/* Removes a shelf and its parents as far as they are empty. */
int sweep_empty_directories(const struct store *store, const struct shelf *shelf, struct error *err);
