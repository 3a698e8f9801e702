/* cli/export/render.h: writes one file of an export: what a job would be served, above a system file's records. */
#pragma once
#include "cli/scope.h"
#include "transfer/sources.h"

struct rendering {
	char name[FILE_PATH_SIZE];  /* below the directory */
	struct names files;	    /* the cache files that go into it; at least one */
	char beneath[PATH_MAX];	    /* empty, or the path of a system file that goes into it */
	uint64_t served, inherited; /* results: entries from the stores, and from that file */
};

/* Writes nothing if there is no entry. Damage is a fault of the scope, and no failure. */
int render_file(struct rendering *rendering, struct scope *scope, const struct sources *seeds, const char *top,
		struct error *err);
