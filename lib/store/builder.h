/* store/builder.h: writes a segment from entries that come in order. Holds only their index in memory, about
 * 100 bytes for each. */
#pragma once
#include "store/segment.h"
#include "util/fs.h"

struct builder {
	int fd;
	const char *where;
	struct segment_header header;
	uint64_t seed;
	uint64_t flushed;
	struct buffer pending;
	ARRAY(struct segment_item) items;
};

#define cleanup_builder cleanup(builder_free)

/* `fd` is an empty file. It stays the caller's, as does `where`, the directory that messages name. */
int builder_open(struct builder *builder, int fd, const char *where, const struct build *build, const char *file,
		 struct error *err);

/* Entries must ascend strictly, in the order of entry_compare(). */
int builder_add(struct builder *builder, const struct entry *entry, struct error *err);

/* Fails with EBADMSG if builder_add() would refuse the entry. */
int builder_check(const struct entry *entry, struct error *err);

/* Sets `*name`, unless NULL, to the name that all segments with these keys and generations share. */
int builder_finish(struct builder *builder, struct segment_name *name, struct error *err);

static inline uint64_t builder_size(const struct builder *builder)
{
	return builder->flushed + builder->pending.size;
}

/* Also takes one that is all zeroes. */
void builder_free(struct builder *builder);
