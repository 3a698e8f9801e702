/* cli/import/routes.h: decides for each file that `import` found which of a job's cache files it belongs in, if any. */
#pragma once
#include "cli/import/survey.h"

struct route {
	char file[FILE_PATH_SIZE]; /* never in a version's directory */
	const struct found_file *source;
};

struct routes {
	ARRAY(struct route) list; /* sorted by `file` */
	unsigned kernel_places;	  /* see naming.h */
};

/* The scope's build is the one that the files are said to be of. It gets its version from the store or from the files
 * if the library did not tell. `only_gpu` may be NULL. Files without a route are skipped, or are faults. */
void routes_plan(struct routes *routes, struct survey *survey, const char *only_gpu);
void routes_free(struct routes *routes);
