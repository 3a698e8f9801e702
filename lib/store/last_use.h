/* store/last_use.h: when a step last used a build under a name, as the time of an empty file in that name. */
#pragma once
#include "store/layout.h"

/* A shelf of kernels that were compiled in some context counts as its library's. */
struct library_key {
	char digits[41];
};
struct library_key last_use_key(const char *build);

/* Does nothing if the store lacks the name. */
int last_use_record(const struct store *store, const char *name, const char *build, struct error *err);

/* All zeroes if none is recorded. */
int last_use_read(const struct store *store, const char *name, const char *build, struct timespec *when,
		  struct error *err);

/* Removes the records under `name`, or under all names if that is NULL, of the builds that have no shelf. */
int last_use_prune(const struct store *store, const char *name, struct error *err);
