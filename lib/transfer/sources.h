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

/* A seed that cannot be used is left out, with a note. */
void sources_open(struct sources *sources, const struct step *step, struct notes *notes);
void sources_close(struct sources *sources);

/* The store's templates, expanded, and if asked the seeds': a child's `place`. Touches no file. */
struct place {
	char text[PATH_MAX];
};
struct place sources_place(const struct step *step, bool with_seeds);

enum {
	MOST_FILES = 256
};

struct listing {
	char files[MOST_FILES][FILE_PATH_SIZE];
	unsigned count;
	struct error store_error;
	struct notes notes;
};

/* A child's work: lists the cache files that the store and the seeds of `step` know, into a `struct listing`. */
int sources_list(const void *step, void *listing, struct error *err);
