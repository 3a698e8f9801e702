/* store/layout.h: the directories of a store, STORE/v1/NAME/FILE/BUILD. Each of the last is a shelf of segments. */
#pragma once
#include "miopen/library.h"
#include "store/locate.h"

enum {
	STORE_NAME_SIZE = 65,
	SHELF_DEPTH = 4
};

struct shelf {
	char name[STORE_NAME_SIZE];
	char file[FILE_PATH_SIZE]; /* as files_kind() takes it */
	char build[BUILD_ID_SIZE];
};

/* What is too long is cut. */
struct shelf shelf_of(const char *name, const char *file, const char *build);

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

/* The names of the directories from a store down to a shelf. */
struct shelf_path {
	char parts[SHELF_DEPTH][NAME_MAX + 1];
};

/* Fails with EINVAL if a part of the shelf is not valid. */
int layout_spell(const struct shelf *shelf, struct shelf_path *path, struct error *err);

/* As layout_open_shelf(), for the first `depth` parts. */
int layout_open_part(const struct store *store, const struct shelf_path *path, size_t depth, struct dir *dir,
		     struct error *err);

/* Likewise for the directory of a name or, if that is NULL, of all names. */
int layout_open_name(const struct store *store, const char *name, struct dir *dir, struct error *err);

/* Each function may be NULL. */
struct layout_visitor {
	/* Gets each directory of ours with its listing, from the store down. `shelf` is NULL above the shelves. */
	int (*directory)(void *context, const struct dir *dir, const struct names *names, const struct shelf *shelf,
			 struct error *err);
	/* Then gets each segment of a shelf. */
	void (*segment)(void *context, const struct dir *dir, const char *name, const struct stat *status,
			const struct shelf *shelf);
	bool list_shelves; /* else their `names` are empty, and they have no segments */
	void *context;
};

/* Goes through all that is under `name`, or under all names if that is NULL. It checks no mode. */
int layout_walk(const struct store *store, const char *name, const struct layout_visitor *visitor, struct error *err);

/* Finds only a regular file with a segment's name: not something else, nor one that is lost. */
enum lookup layout_stat_segment(const struct dir *dir, const char *name, struct stat *status, struct error *err);
