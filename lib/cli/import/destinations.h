/* cli/import/destinations.h: decides for each file that `import` found which of a job's cache files it belongs in, if
 * any. */
#pragma once
#include "cli/import/inputs.h"

struct destination {
	char file[FILE_PATH_SIZE]; /* never in a version's directory */
	const struct found_file *source;
};

struct destinations {
	ARRAY(struct destination) list; /* sorted by `file` */
	unsigned kernel_dirs;		/* see naming.h */
};

/* The scope's build is the one that the files are said to be of. It gets its version from the store or from the files
 * if the library did not tell. `only_gpu` may be NULL. Files without a destination are skipped, or are faults. */
void destinations_plan(struct destinations *destinations, struct inputs *inputs, const char *only_gpu);
void destinations_free(struct destinations *destinations);
