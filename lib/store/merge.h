/* store/merge.h: the greatest entry of each identity in any number of segments, in order and without a copy. */
#pragma once
#include "store/builder.h"
#include "store/cursor.h"

/* The most segments that are open at once, each with a buffer of up to 256 KiB. */
enum {
	MERGE_WIDTH = 64
};

struct merge_input {
	struct cursor *cursor;
	bool own; /* a scratch file */
};

struct merge {
	struct shelf shelf;
	const struct dir *scratch;
	struct build build;	/* with the latest version and path that any input names */
	uint64_t inputs, bytes; /* that were added */
	struct names whole;	/* the names of the inputs that were read to their end without damage */
	struct names faults;	/* a line for each that is not sound */

	enum file_kind kind;
	int64_t version_time, path_time;
	struct merge_input heap[MERGE_WIDTH], current;
	size_t count;
	bool started;
	uint64_t loaded, reported;
};

#define cleanup_merge cleanup(merge_free)

/* `scratch` may be NULL for up to MERGE_WIDTH inputs. */
void merge_init(struct merge *merge, const struct shelf *shelf, const struct dir *scratch);

/* Takes the cursor over, even if it fails. Past MERGE_WIDTH, it folds the smaller inputs into a scratch file. */
int merge_add(struct merge *merge, struct cursor **cursor, struct error *err);

/* Likewise adds a scratch file that the caller has just written, and takes over `*fd`. Damage to it is a failure. */
int merge_add_scratch(struct merge *merge, int *fd, struct error *err);

/* `(*at)->head` and `(*at)->item` describe the entry until the next call. */
enum lookup merge_next(struct merge *merge, const struct cursor **at, struct error *err);

/* Adds all that merge_next() has left to give. */
int merge_into(struct merge *merge, struct builder *builder, struct error *err);

/* The bytes of inputs read since the last call. By the end they add up to `bytes`. */
uint64_t merge_take_progress(struct merge *merge);

/* Closes the inputs before their end, so that `faults` has all that was seen. */
void merge_stop(struct merge *merge);

/* Also takes one that is all zeroes. */
void merge_free(struct merge *merge);
