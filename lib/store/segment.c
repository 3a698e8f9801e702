#include "store/segment.h"

#include <xxhash.h>

#include "miopen/context.h"
#include "util/fs.h"
#include "util/text.h"

#define MAGIC "\211MIOSEG\n"

enum {
	HEADER_FIXED_SIZE = 64,
	HEADER_STRINGS = 4,
	FLAG_TOMBSTONE = 1,
	FLAG_SWITCHED = 2
};

bool segment_is_name(const char *name)
{
	return name[0] != '.' && text_ends_with(name, SEGMENT_SUFFIX);
}

bool segment_is_build_id(const char *id)
{
	const size_t length = strspn(id, "0123456789abcdef");

	return length && length < BUILD_ID_SIZE && !id[length];
}

struct segment_name segment_random_name(void)
{
	struct segment_name name;

	text_format(name.text, sizeof name.text, "%s" SEGMENT_SUFFIX, fs_random_name().text);
	return name;
}

uint64_t segment_seed(const char *build_id, const char *file)
{
	char both[BUILD_ID_SIZE + FILE_PATH_SIZE];

	text_format(both, sizeof both, "%s/%s", build_id, file);
	return XXH3_64bits(both, strlen(both));
}

uint64_t segment_checksum(const void *data, size_t size, uint64_t seed, uint64_t offset)
{
	return XXH3_64bits_withSeed(data, size, seed + offset);
}

uint32_t segment_header_size(const struct segment_header *header)
{
	return (uint32_t)(HEADER_FIXED_SIZE + strlen(header->build.id) + strlen(header->file) +
			  strlen(header->build.version) + strlen(header->build.path) + HEADER_STRINGS + 8 +
			  (*header->build.code ? strlen(header->build.code) + 1 : 0));
}

static uint8_t *put_string(uint8_t *at, const char *text)
{
	return mempcpy(at, text, strlen(text) + 1);
}

void segment_put_header(uint8_t *at, const struct segment_header *header)
{
	memcpy(at, MAGIC, sizeof MAGIC - 1);
	put_le32(at + 8, SEGMENT_VERSION);
	put_le32(at + 12, header->size);
	put_le64(at + 16, header->entries);
	put_le64(at + 24, header->tombstones);
	put_le64(at + 32, header->index_offset);
	put_le64(at + 40, (uint64_t)header->newest.time);
	put_le64(at + 48, header->newest.job);
	put_le32(at + 56, header->newest.uid);
	put_le32(at + 60, header->kind);

	uint8_t *end = put_string(at + HEADER_FIXED_SIZE, header->build.id);
	end = put_string(end, header->file);
	end = put_string(end, header->build.version);
	end = put_string(end, header->build.path);
	if (*header->build.code)
		end = put_string(end, header->build.code);
	put_le64(end, segment_checksum(at, (size_t)(end - at), 0, 0));
}

static bool take_string(struct bytes *rest, char *text, size_t size)
{
	const uint8_t *end = memchr(rest->data, 0, rest->size);

	if (!end || !text_copy(text, size, (const char *)rest->data))
		return false;
	rest->size -= (size_t)(end + 1 - rest->data);
	rest->data = end + 1;
	return true;
}

static bool header_is_consistent(const struct segment_header *header)
{
	return segment_is_build_id(header->build.id) && files_is_cache(header->file) &&
	       header->kind == files_kind(header->file) && header->index_offset >= header->size &&
	       header->index_offset <= INT64_MAX / 2 && header->tombstones <= header->entries &&
	       header->entries <= (header->index_offset - header->size) / SEGMENT_HEAD_SIZE;
}

enum segment_state segment_get_header(struct bytes start, struct segment_header *header)
{
	const uint8_t *at = start.data;

	if (start.size < 16 || memcmp(at, MAGIC, 8) != 0)
		return SEGMENT_DAMAGED;
	if (get_le32(at + 8) != SEGMENT_VERSION)
		return get_le32(at + 8) ? SEGMENT_NEWER : SEGMENT_DAMAGED;

	const uint32_t size = get_le32(at + 12);
	if (size < HEADER_FIXED_SIZE + HEADER_STRINGS + 8 || size > SEGMENT_MAX_HEADER || size > start.size ||
	    get_le64(at + size - 8) != segment_checksum(at, size - 8, 0, 0))
		return SEGMENT_DAMAGED;

	struct segment_header found = {
		.size = size,
		.entries = get_le64(at + 16),
		.tombstones = get_le64(at + 24),
		.index_offset = get_le64(at + 32),
		.newest = { .time = (int64_t)get_le64(at + 40), .job = get_le64(at + 48), .uid = get_le32(at + 56) },
		.kind = (enum file_kind)get_le32(at + 60),
	};
	struct bytes rest = { at + HEADER_FIXED_SIZE, size - HEADER_FIXED_SIZE - 8 };
	if (!take_string(&rest, found.build.id, sizeof found.build.id) ||
	    !take_string(&rest, found.file, sizeof found.file) ||
	    !take_string(&rest, found.build.version, sizeof found.build.version) ||
	    !take_string(&rest, found.build.path, sizeof found.build.path) || !header_is_consistent(&found))
		return SEGMENT_DAMAGED;
	take_string(&rest, found.build.code, sizeof found.build.code);
	*header = found;
	return SEGMENT_SOUND;
}

bool segment_admits(const struct entry *entry)
{
	return entry->generation && entry->record.key.size && entry->record.key.size <= RECORD_MAX_KEY &&
	       entry->switches.size < SWITCHES_SIZE &&
	       entry->record.value.size <= (entry->tombstone ? 0 : (size_t)RECORD_MAX_VALUE);
}

void segment_put_head(uint8_t *at, const struct segment_head *head, uint64_t seed, uint64_t offset)
{
	const struct entry *entry = &head->entry;

	memcpy(at, SEGMENT_MARKER, sizeof SEGMENT_MARKER - 1);
	put_le32(at + 4, entry->tombstone ? FLAG_TOMBSTONE : 0);
	put_le32(at + 8, (uint32_t)entry->record.key.size);
	put_le32(at + 12, (uint32_t)entry->switches.size);
	put_le32(at + 16, (uint32_t)entry->record.value.size);
	put_le32(at + 20, entry->origin.uid);
	put_le64(at + 24, entry->generation);
	put_le64(at + 32, (uint64_t)entry->origin.time);
	put_le64(at + 40, entry->origin.job);
	memcpy(at + 48, head->digest.bytes, sizeof head->digest.bytes);
	put_le64(at + 64, head->value_checksum);
	put_le64(at + 72, segment_checksum(at, 72, seed, offset));
}

bool segment_get_head(const uint8_t *at, struct segment_head *head, uint64_t seed, uint64_t offset)
{
	if (memcmp(at, SEGMENT_MARKER, 4) != 0 || get_le64(at + 72) != segment_checksum(at, 72, seed, offset))
		return false;
	head->entry = (struct entry){
		.tombstone = get_le32(at + 4) & FLAG_TOMBSTONE,
		.record = { .key.size = get_le32(at + 8), .value.size = get_le32(at + 16) },
		.switches.size = get_le32(at + 12),
		.generation = get_le64(at + 24),
		.origin = { .uid = get_le32(at + 20), .time = (int64_t)get_le64(at + 32), .job = get_le64(at + 40) },
	};
	memcpy(head->digest.bytes, at + 48, sizeof head->digest.bytes);
	head->value_checksum = get_le64(at + 64);
	return get_le32(at + 4) <= FLAG_TOMBSTONE && segment_admits(&head->entry);
}

struct segment_item segment_item_of(const struct segment_head *head, uint64_t offset)
{
	const struct entry *entry = &head->entry;

	return (struct segment_item){
		.digest = head->digest,
		.offset = offset,
		.generation = entry->generation,
		.time = entry->origin.time,
		.length = (uint32_t)(SEGMENT_HEAD_SIZE + entry->record.key.size + entry->switches.size +
				     entry->record.value.size),
		.tombstone = entry->tombstone,
		.switched = entry->switches.size > 0,
	};
}

uint64_t segment_index_size(uint64_t entries)
{
	return entries * SEGMENT_ITEM_SIZE + (entries + SEGMENT_BLOCK_ITEMS - 1) / SEGMENT_BLOCK_ITEMS * 8;
}

void segment_put_item(uint8_t *at, const struct segment_item *item)
{
	memcpy(at, item->digest.bytes, sizeof item->digest.bytes);
	put_le64(at + 16, item->offset);
	put_le64(at + 24, item->generation);
	put_le64(at + 32, (uint64_t)item->time);
	put_le32(at + 40, item->length);
	put_le32(at + 44, (item->tombstone ? FLAG_TOMBSTONE : 0) | (item->switched ? FLAG_SWITCHED : 0));
}

struct segment_item segment_get_item(const uint8_t *at)
{
	struct segment_item item = {
		.offset = get_le64(at + 16),
		.generation = get_le64(at + 24),
		.time = (int64_t)get_le64(at + 32),
		.length = get_le32(at + 40),
		.tombstone = get_le32(at + 44) & FLAG_TOMBSTONE,
		.switched = get_le32(at + 44) & FLAG_SWITCHED,
	};

	memcpy(item.digest.bytes, at, sizeof item.digest.bytes);
	return item;
}

int segment_compare_items(const void *a, const void *b)
{
	const struct segment_item *first = a, *second = b;

	return memcmp(first->digest.bytes, second->digest.bytes, sizeof first->digest.bytes);
}
