/* miopen/kerneldb.h: the kernel databases that we give MIOpen on a node. Each kernel is there under both of its keys.
 *
 * A shared one is read as the system's .kdb. Its `kern_db` is a view, so that two keys need only one copy of the code.
 * A private one is a process's own .ukdb. Our rows there have ids up to 0, and MIOpen's own from 1 up.
 * A plain one is for export, and just as MIOpen would have made it, but in rollback mode.
 */
#pragma once

#include "miopen/record.h"
#include "util/fs.h"

enum kerneldb_layout {
	KERNELDB_SHARED,
	KERNELDB_PRIVATE,
	KERNELDB_PLAIN
};

enum {
	KERNELDB_LARGE_BYTES = 4 << 20
};

struct kerneldb_options {
	enum kerneldb_layout layout;
	const char *guard; /* private: if set, MIOpen's own inserts fail with this message */
	bool large;	   /* it will hold many megabytes, for which large pages are faster and waste less */
};

struct kerneldb;

/* Makes one that nobody else may open before kerneldb_finish(). */
struct kerneldb *kerneldb_create(const char *path, const struct kerneldb_options *options, struct error *err);
/* Opens one that MIOpen may be using, to add to it. It holds the write lock until kerneldb_finish() or _close(). */
struct kerneldb *kerneldb_open(const char *path, enum kerneldb_layout layout, struct error *err);

/* A kernel that is there already stays. A malformed one fails with EBADMSG, and the database remains usable. */
int kerneldb_add(struct kerneldb *db, const struct record *record, struct error *err);
/* The kernels that were added since it was opened. */
uint64_t kerneldb_added(const struct kerneldb *db);

/* Commits, and leaves it in WAL mode, in which a writer that is killed harms no reader. Both set `*db` to NULL. */
int kerneldb_finish(struct kerneldb **db, struct error *err);
void kerneldb_close(struct kerneldb **db);

/* Takes our kernels out of one that MIOpen may have open, and frees their space. In a private one, MIOpen's own from
 * the id `first_kept` on stay, and it fails if those are many. LOOKUP_NONE if there were none of ours. */
enum lookup kerneldb_shrink(const char *path, enum kerneldb_layout layout, int64_t first_kept, struct error *err);

/* Visits a shared one's kernels after the one with that number, in the order in which they came. */
typedef enum visit kerneldb_visitor(void *context, int64_t number, const struct record *record, struct error *err);
int kerneldb_visit(const char *path, int64_t after, kerneldb_visitor *visit, void *context, struct error *err);