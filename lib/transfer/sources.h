/* transfer/sources.h: the store and the seeds that a step warms from. Opening them can hang: do it in a child. */
#pragma once
#include "node/report.h"
#include "store/locate.h"

enum {
	MOST_SEEDS = 16
};

struct sources {
	struct store store; /* closed if `store_error.code` is set: the seeds still serve */
	struct error store_error;
	struct store seeds[MOST_SEEDS];
	size_t seed_count;
};

/* Whether it holds only other things. An empty directory is a store to which nothing was saved yet. */
bool sources_is_no_store(const struct store *seed);

/* A seed that cannot be used is left out, with a note. */
void sources_open(struct sources *sources, const struct step *step, struct notes *notes);
void sources_close(struct sources *sources);

/* The store's templates, expanded, and if asked the seeds': a child's `storage`. Touches no file. */
struct storage {
	char text[PATH_MAX];
};
struct storage sources_storage(const struct step *step, bool with_seeds);

/* Adds the cache files that they have under the step's name, of any build. The store's failure is its `store_error`. */
void sources_list_files(struct sources *sources, const struct step *step, struct names *files, struct notes *notes);

/* A child's work, from a `struct step` to no result: fails unless there is a kernel that `strict` could serve. */
int sources_check_strict(const void *step, void *result, struct error *err);
