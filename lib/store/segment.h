/* store/segment.h: the bytes of a segment, as docs/store-format.md describes them. Touches no file. */
#pragma once
#include "miopen/library.h"
#include "store/entry.h"

enum {
	SEGMENT_VERSION = 1,
	SEGMENT_MAX_HEADER = 4096,
	SEGMENT_HEAD_SIZE = 80, /* before each entry's key */
	SEGMENT_ITEM_SIZE = 48,
	SEGMENT_BLOCK_ITEMS = 64,
	SEGMENT_BLOCK_SIZE = SEGMENT_BLOCK_ITEMS * SEGMENT_ITEM_SIZE + 8,
};

#define SEGMENT_MARKER "\367ENT"
#define SEGMENT_SUFFIX ".seg"

enum segment_state {
	SEGMENT_SOUND, /* as far as it has been read */
	SEGMENT_DAMAGED,
	SEGMENT_FOREIGN, /* of another build or cache file than its shelf */
	SEGMENT_NEWER,
};

struct segment_header {
	uint32_t size; /* the first entry starts here */
	enum file_kind kind;
	uint64_t entries, tombstones;
	uint64_t index_offset;
	struct origin newest;
	struct build build;
	char file[FILE_PATH_SIZE];
};

/* What the index says of an entry. */
struct segment_item {
	struct digest digest;
	uint64_t offset, generation;
	int64_t time;
	uint32_t length; /* with the head */
	bool tombstone, switched;
};

/* What an entry's head says. Of `entry`'s key, switches and value, only the sizes count. */
struct segment_head {
	struct entry entry;
	struct digest digest;
	uint64_t value_checksum;
};

struct segment_name {
	char text[32 + sizeof SEGMENT_SUFFIX];
};

bool segment_is_name(const char *name);
bool segment_is_build_id(const char *id);
struct segment_name segment_random_name(void);

/* Ties each checksum to a build and a cache file, so that entries prove where they belong even without a header. */
uint64_t segment_seed(const char *build_id, const char *file);

uint32_t segment_header_size(const struct segment_header *header);
void segment_put_header(uint8_t *at, const struct segment_header *header);

/* Never SEGMENT_FOREIGN. `header` is set only if it is sound. */
enum segment_state segment_get_header(struct bytes start, struct segment_header *header);

/* Whether the format can hold the entry. Looks at no byte of it. */
bool segment_admits(const struct entry *entry);

void segment_put_head(uint8_t *at, const struct segment_head *head, uint64_t seed, uint64_t offset);
bool segment_get_head(const uint8_t *at, struct segment_head *head, uint64_t seed, uint64_t offset);
struct segment_item segment_item_of(const struct segment_head *head, uint64_t offset);

uint64_t segment_index_size(uint64_t entries);
void segment_put_item(uint8_t *at, const struct segment_item *item);
struct segment_item segment_get_item(const uint8_t *at);

/* By digest, for qsort() and bsearch(). */
int segment_compare_items(const void *a, const void *b);

/* The checksum of the header, a head or a block of the index that starts at `offset`. */
uint64_t segment_checksum(const void *data, size_t size, uint64_t seed, uint64_t offset);
