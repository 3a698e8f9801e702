/* transfer/fill.h: gives a leased cache file new content while its opener waits. Whenever the process is killed, MIOpen
 * finds a sound file: a database whole or empty, a text file with whole lines. */
#pragma once
#include "util/fs.h"

struct fill_request {
	const struct dir *cache;
	const char *file;
	int fd;
	int image_fd;	     /* -1 to empty the file */
	int guard_fd;	     /* -1, or what a database must hold in place of nothing */
	bool has_long_lines; /* a line of the image crosses a page */
	bool leased;	     /* false where there are no leases, and no task has started yet */
};

/* A child's work, with no result. Fails with ENOLCK if the kernel has let the opener in. */
int fill_file(const void *request, void *result, struct error *err);
