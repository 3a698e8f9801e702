/* transfer/ledger.h: whose entries a cache file holds. The agent keeps it in work/, so that anyone can finish the step.
 */
#pragma once
#include "miopen/library.h"
#include "miopen/variables.h"
#include "util/fs.h"

#define LEDGER_FILE "ledger"

enum {
	CACHE_NAME_SIZE = 64
};

/* Differs once the file, or the -wal beside it, has been written or replaced. */
struct stamp {
	uint64_t inode, size, wal_size;
	int64_t changed_ns, wal_changed_ns;
};

struct ledger {
	uint32_t layout;   /* so that another release's helper takes it for nothing else */
	uint32_t number;   /* new for each holder of each file */
	uint32_t baseline; /* the number of the image that it was filled from, or 0 */
	int64_t filled; /* kernels up to this id came with the image; or so many bytes of text, until it is rewritten */
	char cache[CACHE_NAME_SIZE], file[FILE_PATH_SIZE];
	struct build build;
	char switches[SWITCHES_SIZE];
	struct stamp vouched; /* up to this state, the agent saw that only `build` wrote */
};

/* `cache_fd` is -1 for a file that has lost its name. */
struct stamp stamp_take(int fd, int cache_fd, const char *file);

static inline bool stamp_equal(struct stamp a, struct stamp b)
{
	return !memcmp(&a, &b, sizeof a);
}

/* Opens the file's "-wal" or "-journal" if that is not empty, and `fd` still has the name `file`. Else -1. */
int ledger_open_sidecar(int fd, int cache_fd, const char *file, const char *suffix);

int ledger_write(struct ledger *ledger, const struct dir *work, struct error *err);

/* Fails unless the file holds a ledger whose names are safe to use. */
int ledger_read(struct ledger *ledger, const struct dir *work, const char *name);

void ledger_remove(const struct ledger *ledger, const struct dir *work);
