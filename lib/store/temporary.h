/* store/temporary.h: puts files and directories into a store. Each has its group, its mode and its content before it
 * gets its name, so a kill leaves at most a temporary. */
#pragma once
#include "store/store.h"

enum temporary_kind {
	TEMPORARY_NONE,
	TEMPORARY_PLAIN,
	TEMPORARY_COMPACTION
};

struct temporary {
	const struct dir *dir;
	int fd;
	char name[64]; /* empty once there is nothing to remove */
};

#define TEMPORARY_CLOSED ((struct temporary){ .fd = -1 })
#define cleanup_temporary cleanup(temporary_discard)

enum temporary_kind temporary_kind_of(const char *name);

/* Makes an empty file with the store's group and mode. */
int temporary_open(struct temporary *file, const struct store *store, const struct dir *dir, enum temporary_kind kind,
		   struct error *err);

/* Syncs and closes it. */
int temporary_seal(struct temporary *file, struct error *err);

/* Names a sealed file, or fails with EEXIST. Where the file system can neither link nor refuse to replace, it may
 * replace a file that got the name a moment ago; so `name` must stand for the content. */
int temporary_name_if_free(struct temporary *file, const char *name, struct error *err);

/* Gives a sealed file a name that no other has. */
int temporary_rename(struct temporary *file, const char *name, struct error *err);
void temporary_discard(struct temporary *file);

/* Makes the names in a directory durable. */
int store_sync_dir(const struct dir *dir, struct error *err);

/* Makes a directory with the store's group and mode. If another process is first, that is no failure. */
int store_add_dir(const struct store *store, const struct dir *parent, const char *name, struct error *err);

/* Gives an open directory or file the store's group, mode and ACL. `where` is for messages. */
int store_give_rights(const struct store *store, int fd, const struct dir *where, struct error *err);
