#include "store/builder.h"

#include <xxhash.h>

#include "util/text.h"

enum {
	WRITE_SIZE = 1 << 20
};

static int fail(const struct builder *builder, int code, struct error *err)
{
	return error_errno(err, code, "cannot write a segment in %s", builder->where);
}

static int write_out(struct builder *builder, const void *data, size_t size)
{
	if (fs_write_at(builder->fd, data, size, builder->flushed) < 0)
		return -1;
	builder->flushed += size;
	return 0;
}

static int flush(struct builder *builder)
{
	if (write_out(builder, builder->pending.data, builder->pending.size) < 0)
		return -1;
	builder->pending.size = 0;
	return 0;
}

static int put(struct builder *builder, const void *data, size_t size)
{
	if (builder->pending.size + size > WRITE_SIZE && flush(builder) < 0)
		return -1;
	return size > WRITE_SIZE ? write_out(builder, data, size) : buffer_append(&builder->pending, data, size);
}

int builder_open(struct builder *builder, int fd, const char *where, const struct build *build, const char *file,
		 struct error *err)
{
	static const uint8_t blank[SEGMENT_MAX_HEADER];

	*builder =
		(struct builder){ .fd = fd, .where = where, .header = { .kind = files_kind(file), .build = *build } };
	if (!files_is_cache(file))
		return error_set(err, EINVAL, "cannot store %s: it is not one of MIOpen's cache files", file);
	if (!segment_is_build_id(build->id))
		return error_set(err, EINVAL, "cannot store %s: \"%s\" is not a build id", file, build->id);
	text_copy(builder->header.file, sizeof builder->header.file, file);
	builder->header.size = segment_header_size(&builder->header);
	builder->seed = segment_seed(build->id, file);
	return put(builder, blank, builder->header.size) < 0 ? fail(builder, errno, err) : 0;
}

int builder_check(const struct entry *entry, struct error *err)
{
	if (segment_admits(entry))
		return 0;
	return error_set(err, EBADMSG,
			 "a store cannot hold %s of generation %llu with a key of %zu bytes and a value of %zu",
			 entry->tombstone ? "a tombstone" : "an entry", (unsigned long long)entry->generation,
			 entry->record.key.size, entry->record.value.size);
}

int builder_add(struct builder *builder, const struct entry *entry, struct error *err)
{
	const struct bytes key = entry->record.key, value = entry->record.value;
	struct segment_header *header = &builder->header;
	uint8_t bytes[SEGMENT_HEAD_SIZE];

	if (builder_check(entry, err) < 0)
		return -1;
	struct segment_item *item = array_add(&builder->items);
	if (!item)
		return fail(builder, ENOMEM, err);

	const struct segment_head head = { .entry = *entry,
					   .digest = entry_digest(key, entry->switches),
					   .value_checksum = XXH3_64bits(value.data, value.size) };
	*item = segment_item_of(&head, builder_size(builder));
	segment_put_head(bytes, &head, builder->seed, item->offset);
	if (put(builder, bytes, sizeof bytes) < 0 || put(builder, key.data, key.size) < 0 ||
	    put(builder, entry->switches.data, entry->switches.size) < 0 || put(builder, value.data, value.size) < 0)
		return fail(builder, errno, err);

	if (!header->entries++ || entry_compare_origins(&entry->origin, &header->newest) > 0)
		header->newest = entry->origin;
	header->tombstones += entry->tombstone;
	return 0;
}

static int put_index(struct builder *builder)
{
	const size_t count = builder->items.count;
	uint8_t block[SEGMENT_BLOCK_SIZE];

	for (size_t first = 0; first < count; first += SEGMENT_BLOCK_ITEMS) {
		size_t size = 0;

		for (size_t i = first; i < count && i < first + SEGMENT_BLOCK_ITEMS; i++, size += SEGMENT_ITEM_SIZE)
			segment_put_item(block + size, &builder->items.items[i]);
		put_le64(block + size, segment_checksum(block, size, builder->seed, builder_size(builder)));
		if (put(builder, block, size + 8) < 0)
			return -1;
	}
	return 0;
}

static int hash_name(const struct builder *builder, struct segment_name *name)
{
	XXH3_state_t *state = XXH3_createState();
	XXH128_canonical_t hash;

	if (!state)
		return -1;
	XXH3_128bits_reset(state);
	array_for_each(item, &builder->items) {
		uint8_t triple[25];

		memcpy(triple, item->digest.bytes, 16);
		put_le64(triple + 16, item->generation);
		triple[24] = item->tombstone;
		XXH3_128bits_update(state, triple, sizeof triple);
	}
	XXH128_canonicalFromHash(&hash, XXH3_128bits_digest(state));
	XXH3_freeState(state);
	text_hex(name->text, hash.digest, sizeof hash.digest);
	text_append(name->text, sizeof name->text, SEGMENT_SUFFIX);
	return 0;
}

int builder_finish(struct builder *builder, struct segment_name *name, struct error *err)
{
	uint8_t header[SEGMENT_MAX_HEADER];

	array_sort(&builder->items, segment_compare_items);
	if (name && hash_name(builder, name) < 0)
		return fail(builder, ENOMEM, err);
	builder->header.index_offset = builder_size(builder);
	if (put_index(builder) < 0)
		return fail(builder, errno, err);

	/* A small segment takes a single write. */
	const bool in_memory = !builder->flushed;
	segment_put_header(in_memory ? builder->pending.data : header, &builder->header);
	if (flush(builder) < 0 || (!in_memory && fs_write_at(builder->fd, header, builder->header.size, 0) < 0))
		return fail(builder, errno, err);
	return 0;
}

void builder_free(struct builder *builder)
{
	buffer_free(&builder->pending);
	free(builder->items.items);
	*builder = (struct builder){ 0 };
}
