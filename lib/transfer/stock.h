/* transfer/stock.h: the node's one copy of what the store and the step's processes have, in work/:
 *
 *   inbox/                     segments on their way in
 *   empty-kernels              a process's database of kernels, with none
 *   stock/BUILD/GPU.kdb        the kernels, as in miopen/kerneldb.h
 *   stock/BUILD/file.FILE/     of a kernel file: the generations that the store has; of any other: numbered segments
 *
 * Any process may add to the inbox. Only the one that holds the lock of the exchange empties it.
 */
#pragma once

#include "node/report.h"
#include "node/space.h"
#include "store/merge.h"
#include "store/spool.h"

#define STOCK_DIR "stock"
#define INBOX_DIR "inbox"
#define GENERATIONS_FILE "generations"

/* Adds an entry to a spool for the inbox. Its generation is the store's, and 0 for a seed's entry. */
int stock_spool_add(struct spool *spool, const struct entry *entry, struct error *err);
/* The store's generation of an entry that came from the stock. */
static inline uint64_t stock_generation(const struct entry *entry)
{
	return entry->generation - 1;
}

/* Finishes the spool into the inbox. A record's kernels must have been sent before it. */
int stock_send(const struct rundir *run, enum file_kind kind, struct spool *spool, struct error *err);

/* Likewise for kernels that one of the step's processes has compiled. They wait in the inbox until they are released,
 * as a process that is alone has them already. `name` gets their segment's path in work/. */
int stock_send_compiled(const struct rundir *run, struct spool *spool, char name[NAME_MAX], struct error *err);
void stock_release_compiled(const struct rundir *run);

/* Moves what is in the inbox into the stock. What does not fit on the node is dropped, with a note. */
int stock_take_inbox(struct space *space, struct notes *notes, struct error *err);
void stock_drop_waiting_kernels(const struct rundir *run);

/* These make what is missing. */
int stock_open(struct dir *stock, const struct rundir *run, const char *build_id, struct error *err);
int stock_open_file(struct dir *dir, const struct dir *stock, const char *file, struct error *err);

/* The cache files that the stock has anything of. */
void stock_list_files(const struct dir *stock, struct names *files);

/* Where the kernels of a cache file are, or will be. */
struct stock_path {
	char text[PATH_MAX];
};

struct stock_path stock_kernels(const struct dir *stock, const char *file);

/* Makes empty-kernels if it is missing, and opens it. Returns -1 if it cannot. */
int stock_open_empty_kernels(const struct rundir *run);

/* The number of a cache file's last segment, or 0. */
int64_t stock_last(const struct dir *file_dir);
/* Adds its segments after that number to the merge. */
int stock_merge(const struct dir *file_dir, int64_t after, struct merge *merge, struct error *err);
/* Starts a merge for that cache file. */
void stock_merge_init(struct merge *merge, const struct rundir *run, const char *build_id, const char *file);

/* About what a shared database takes for so many bytes of keys and values; a private one takes twice that. */
static inline uint64_t stock_kernel_bytes(uint64_t bytes)
{
	return bytes * 3 / 2;
}
