/* cli/import/inputs.h: finds the cache files and the stores below the paths given to `import`. It opens none of them.
 */
#pragma once
#include "cli/scope.h"

struct found_file {
	char *path;
	enum file_kind kind;
	char name[NAME_MAX + 1];	 /* in MIOpen's letter case */
	char gpu[FILE_GPU_SIZE];	 /* as its name says: perhaps only an architecture, or empty */
	char version[FILE_VERSION_SIZE]; /* that its name or its directory's says; may be empty */
	unsigned depth;
	/* If it was found in a directory: a version that the records near it name, and another if there are several. */
	char beside[2][FILE_VERSION_SIZE];
	uint64_t size;
	int64_t modified;
};

struct skipped {
	char *path, *reason;
};

struct inputs {
	struct scope *scope; /* gets the faults */
	ARRAY(struct found_file) files;
	struct names stores; /* real paths */
	ARRAY(struct skipped) skipped;
};

void inputs_add_path(struct inputs *inputs, const char *path);
void inputs_skip(struct inputs *inputs, const char *path, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void inputs_free(struct inputs *inputs);
