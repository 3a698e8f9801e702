/* store/layout.h: the directories of a store, STORE/v1/NAME/FILE/BUILD. Each of the last is a shelf of segments. */
#pragma once
#include "miopen/library.h"
#include "store/locate.h"

enum {
	STORE_NAME_SIZE = 65
};

struct shelf {
	char name[STORE_NAME_SIZE];
	char file[FILE_PATH_SIZE]; /* as files_kind() takes it */
	char build[BUILD_ID_SIZE];
};

struct shelves {
	struct shelf *items;
	size_t count, capacity;
};

/* Adds, unless they are there, the paths of the cache files that any build has under `name`. One listing. */
int layout_list_files(const struct store *store, const char *name, struct names *files, struct error *err);

/* Lists the shelves under `name`, or under all names if that is NULL, sorted by name, build and file. */
int layout_list_shelves(const struct store *store, const char *name, struct shelves *shelves, struct error *err);

/* Fails with ENOENT if there is no such shelf, and with EPERM if a directory on the way is world-writable. */
int layout_open_shelf(const struct store *store, const struct shelf *shelf, struct dir *dir, struct error *err);

/* Likewise, but durably makes what is missing, the store included. */
int layout_make_shelf(struct store *store, const struct shelf *shelf, struct dir *dir, struct error *err);

/* The bytes and the number of all the store's segments. */
int layout_measure(const struct store *store, uint64_t *bytes, uint64_t *segments, struct error *err);
