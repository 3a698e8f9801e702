/* Segments. The input describes entries, and then edits to the segment's bytes, after which the checksums may be made
 * right again. So the fuzzer reaches the code behind them. */
#include <assert.h>
#include <sys/syscall.h>
#include <xxhash.h>

#include "store/merge.h"
#include "store/newest.h"
#include "store/presence.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
	RESEAL_HEADER = 1,
	RESEAL_HEADS = 2,
	RESEAL_CONTENT = 4,
	RESEAL_INDEX = 8,
	CUT = 16,
	MOST_ENTRIES = 200
};

static const struct shelf shelf = { "default", "gfx90a6e.HIP.3_4_0_.ufdb.txt", "0123abcd" };
static struct error err;

static struct bytes take(struct bytes *input, size_t size)
{
	const struct bytes taken = { input->data, size < input->size ? size : input->size };

	*input = (struct bytes){ input->data + taken.size, input->size - taken.size };
	return taken;
}

static uint8_t take_byte(struct bytes *input)
{
	return input->size ? *take(input, 1).data : 0;
}

static size_t take_offset(struct bytes *input, size_t size)
{
	const size_t high = take_byte(input);

	return (high << 8 | take_byte(input)) % size;
}

static int new_file(void)
{
	return (int)syscall(SYS_memfd_create, "segment", 0);
}

static void build(struct builder *builder, int fd, struct bytes *input)
{
	const unsigned count = take_byte(input) % MOST_ENTRIES;

	assert(builder_open(builder, fd, "memory", &(struct build){ .id = "0123abcd" }, shelf.file, &err) == 0);
	for (unsigned i = 0; i < count; i++) {
		const uint8_t shape = take_byte(input), key[] = { 'k', (uint8_t)i };
		struct entry entry = { .record.key = { key, sizeof key },
				       .generation = 1 + (shape & 1),
				       .tombstone = shape & 2 };

		entry.origin.time = shape % 3;
		entry.switches = take(input, shape >> 2 & 1);
		entry.record.value = take(input, entry.tombstone ? 0 : shape >> 3);
		assert(builder_add(builder, &entry, &err) == 0);
	}
	assert(builder_finish(builder, NULL, &err) == 0);
}

static void reseal_content(uint8_t *head, size_t room)
{
	const uint64_t key = get_le32(head + 8), switches = get_le32(head + 12), value = get_le32(head + 16);
	const uint8_t *body = head + SEGMENT_HEAD_SIZE;

	if (SEGMENT_HEAD_SIZE + key + switches + value > room)
		return;
	memcpy(head + 48, entry_digest((struct bytes){ body, key }, (struct bytes){ body + key, switches }).bytes, 16);
	put_le64(head + 64, XXH3_64bits(body + key + switches, value));
}

static void seal(uint8_t *bytes, size_t offset, size_t size, uint64_t seed)
{
	put_le64(bytes + offset + size, segment_checksum(bytes + offset, size, seed, offset));
}

static void reseal(uint8_t *bytes, size_t size, const struct builder *builder, unsigned options)
{
	if (options & RESEAL_HEADER)
		seal(bytes, 0, builder->header.size - 8, 0);
	array_for_each(item, &builder->items) {
		if (options & RESEAL_CONTENT)
			reseal_content(bytes + item->offset, size - item->offset);
		if (options & RESEAL_HEADS)
			seal(bytes, item->offset, SEGMENT_HEAD_SIZE - 8, builder->seed);
	}
	for (size_t at = builder->header.index_offset; (options & RESEAL_INDEX) && at < size; at += SEGMENT_BLOCK_SIZE)
		seal(bytes, at, (size - at < SEGMENT_BLOCK_SIZE ? size - at : SEGMENT_BLOCK_SIZE) - 8, builder->seed);
}

static void search(int fd, const struct builder *builder, size_t count)
{
	cleanup_cursor struct cursor *cursor = cursor_open_fd(fd, "edited", &shelf, &err);
	struct sought items[MOST_ENTRIES];
	struct search wanted = { .items = items, .count = count, .capacity = MOST_ENTRIES };

	for (size_t i = 0; i < count; i++)
		items[i] = (struct sought){ .digest = builder->items.items[i].digest, .generation = 1 };
	assert(presence_search(&wanted, cursor, &err) == 0);
}

/* Whatever comes out of a merge makes a sound segment, and all that the original held is in it. */
static void merge_with_original(int edited, int original, uint64_t entries, bool forged)
{
	cleanup_merge struct merge merge = { 0 };
	cleanup_builder struct builder builder = { 0 };
	cleanup_close int output = new_file();
	struct cursor *inputs[] = { cursor_open_fd(edited, "edited", &shelf, &err),
				    cursor_open_fd(original, "original", &shelf, &err) };
	struct newest newest = newest_all(100);
	size_t culprit;

	merge_init(&merge, &shelf, NULL);
	assert(merge_add(&merge, &inputs[0], &err) == 0 && merge_add(&merge, &inputs[1], &err) == 0);
	assert(newest_plan(&newest, &merge, 1, true, &culprit, &err) == 0);
	assert(builder_open(&builder, output, "memory", &merge.build, shelf.file, &err) == 0);
	assert(merge_into(&merge, &builder, &err) == 0 && builder_finish(&builder, NULL, &err) == 0);
	assert(builder.header.entries == entries || (forged && builder.header.entries > entries));

	cleanup_cursor struct cursor *cursor = cursor_open_fd(output, "output", &shelf, &err);
	while (cursor_next(cursor, &err) > 0)
		assert(cursor_load(cursor, &err) == VERDICT_SOUND);
	assert(cursor->state == SEGMENT_SOUND);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { data, size };
	const unsigned options = take_byte(&input);
	cleanup_builder struct builder builder = { 0 };
	cleanup_close int original = new_file(), edited = new_file();

	build(&builder, original, &input);
	const size_t length = builder_size(&builder), kept = options & CUT ? take_offset(&input, length) : length;
	cleanup_free uint8_t *bytes = malloc(length);
	assert(fs_read_at(original, bytes, length, 0) == (ssize_t)length);
	while (input.size) {
		const size_t at = take_offset(&input, length), wanted = 1 + take_byte(&input) % 8;
		const struct bytes edit = take(&input, wanted < length - at ? wanted : length - at);

		memcpy(bytes + at, edit.data, edit.size);
	}
	reseal(bytes, length, &builder, options);
	assert(fs_write_at(edited, bytes, kept, 0) == 0);

	search(edited, &builder, builder.items.count);
	search(edited, &builder, builder.items.count / 2);
	merge_with_original(edited, original, builder.header.entries, options & RESEAL_HEADS);
	return 0;
}
