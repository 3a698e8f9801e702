/* Directory listings, fresh or as stale as those of a network file system's client. */
#pragma once
#include <dirent.h>
#include <stdbool.h>

struct listing {
	struct dirent **entries;
	int count;
};

/* With `cached`, the listing may be up to a second old. Returns 0 or a negative errno. */
int listing_read(const char *path, bool cached, struct listing *listing);
void listing_free(struct listing *listing);
