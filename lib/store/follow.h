/* store/follow.h: what is new on a shelf since a node last looked. It goes by the names of segments and then by their
 * indexes, so after a compaction no old value is read again.
 *
 * Look at the shelves of records before those of kernels, and hand the records on only after a look that left no kernel
 * segment unread: a record must not arrive before its kernels.
 */
#pragma once
#include "store/cursor.h"

enum {
	/* In one look. A crowd's other segments are met later, merged. */
	FOLLOW_MOST_SEGMENTS = 16
};

struct met {
	struct digest digest;
	uint64_t generation; /* 0 in a free slot */
	int64_t time;
	uint32_t length, tombstone;
};

struct follow {
	struct shelf shelf;
	enum file_kind kind;
	struct dir dir;	   /* stays open between looks, as finding it costs several times a listing */
	struct names read; /* segments that have nothing more to give */
	/* A hash table of the greatest item of each digest that the node has met. */
	struct met *met;
	size_t met_count, capacity;
	uint64_t allowance; /* bytes that the store has room for, and that the node has not added yet */
};

/* What was asked of the file system. The functions add to it. */
struct traffic {
	unsigned paths; /* followed from the store down */
	unsigned listings, opened, added;
};

struct look {
	/* Gets each new entry, tombstones too, in no order. One may be followed by a greater one of its identity. */
	int (*entry)(void *context, const struct entry *entry, struct error *err);
	void *context;
	struct traffic *traffic;
	bool complete; /* result: the node has now met all that the listing showed */
};

void follow_init(struct follow *follow, const struct shelf *shelf);

/* Lists the shelf once. One that does not exist is empty, and damage is passed over. */
int follow_look(struct follow *follow, const struct store *store, struct look *look, struct error *err);

/* Of a later generation than the node has met, or a tombstone for that generation, or another tuning of it. */
bool follow_is_news(const struct follow *follow, const struct segment_item *item);

/* Tells of the entries in a segment of the shelf that the node has met in another way. */
int follow_note_segment(struct follow *follow, struct cursor *cursor, const char *name, struct error *err);

/* Pass what was met to another process, by a local file. follow_read() adds to what `follow` has. */
int follow_write(const struct follow *follow, const struct dir *dir, const char *name, struct error *err);
int follow_read(struct follow *follow, const struct dir *dir, const char *name, struct error *err);

void follow_free(struct follow *follow);

/* Starts as all zeroes. */
struct follows {
	struct follow *items;
	size_t count, capacity;
};

/* The shelf's, which is added if there is none. Earlier addresses then become invalid. */
struct follow *follows_get(struct follows *follows, const struct shelf *shelf, struct error *err);
void follows_free(struct follows *follows);
