#include "store/index.h"

#include "util/number.h"

enum {
	SHORT_STRETCH = 32,
	LONG_STRETCH = 512,
	/* Reading through so many bytes between two entries is cheaper than another request to a file server. */
	BRIDGED_GAP = 128 << 10
};

struct block {
	const uint8_t *data;
	size_t items;
};

struct index index_open(struct cursor *cursor, size_t lookups)
{
	const uint64_t size = (uint64_t)cursor->status.st_size, offset = cursor->header.index_offset;
	struct index index = { .cursor = cursor };

	if (!cursor->has_header || cursor->state == SEGMENT_FOREIGN || size <= offset)
		return index;
	/* Of a file that is cut short, only the blocks that it begins. */
	const uint64_t promised = (cursor->header.entries + SEGMENT_BLOCK_ITEMS - 1) / SEGMENT_BLOCK_ITEMS;
	const uint64_t present = (size - offset - 1) / SEGMENT_BLOCK_SIZE + 1;
	index.blocks = promised < present ? promised : present;
	index.stretch = lookups > index.blocks / LONG_STRETCH + 1 ? LONG_STRETCH : SHORT_STRETCH;
	if (index.stretch > index.blocks)
		index.stretch = index.blocks;
	return index;
}

static uint64_t offset_of(const struct index *index, uint64_t number)
{
	return index->cursor->header.index_offset + number * SEGMENT_BLOCK_SIZE;
}

static int read_stretch(struct index *index, uint64_t first, struct error *err)
{
	const uint64_t left = (uint64_t)index->cursor->status.st_size - offset_of(index, first);
	const size_t size = index->stretch * SEGMENT_BLOCK_SIZE;

	index->held = index->checked = 0;
	if (!index->data && !(index->data = malloc(size)))
		return error_errno(err, ENOMEM, "cannot read %s", index->cursor->path);
	const ssize_t got =
		cursor_read(index->cursor, index->data, left < size ? left : size, offset_of(index, first), err);
	if (got < 0)
		return -1;
	index->first = first;
	index->held = index->stretch;
	index->data_size = (size_t)got;
	return 0;
}

/* If it has to read, it starts `before` blocks earlier. */
static enum verdict get_block(struct index *index, uint64_t number, uint64_t before, struct block *block,
			      struct error *err)
{
	if ((number < index->first || number >= index->first + index->held) &&
	    read_stretch(index, number > before && index->blocks > index->stretch ? number - before : 0, err) < 0)
		return VERDICT_FAILED;

	const uint64_t left = index->cursor->header.entries - number * SEGMENT_BLOCK_ITEMS;
	const size_t start = (number - index->first) * SEGMENT_BLOCK_SIZE;
	*block = (struct block){ index->data + start, left < SEGMENT_BLOCK_ITEMS ? left : SEGMENT_BLOCK_ITEMS };
	if (index->checked == number + 1)
		return VERDICT_SOUND;

	const size_t size = block->items * SEGMENT_ITEM_SIZE;
	if (start + size + 8 > index->data_size ||
	    get_le64(block->data + size) !=
		    segment_checksum(block->data, size, index->cursor->seed, offset_of(index, number))) {
		cursor_set_damaged(index->cursor, "a checksum of its index is wrong");
		return VERDICT_UNSOUND;
	}
	index->checked = number + 1;
	return VERDICT_SOUND;
}

/* Digests are spread evenly, so their first bytes tell within a few blocks where they are. */
static uint64_t guess_block(const struct index *index, struct digest digest)
{
	uint32_t prefix;

	memcpy(&prefix, digest.bytes, sizeof prefix);
	return (uint64_t)(be32toh(prefix) / 0x1p32 * (double)index->cursor->header.entries) / SEGMENT_BLOCK_ITEMS;
}

enum lookup index_find(struct index *index, struct digest digest, struct segment_item *item, struct error *err)
{
	uint64_t low = 0, high = index->blocks, number = guess_block(index, digest);

	for (uint64_t step = 1; low < high; step = step < index->blocks ? 2 * step : step) {
		struct block block;

		if (number < low || number >= high)
			number = low + (high - low) / 2;
		const enum verdict verdict = get_block(index, number, SHORT_STRETCH / 2, &block, err);
		if (verdict != VERDICT_SOUND)
			return verdict == VERDICT_FAILED ? LOOKUP_FAILED : LOOKUP_NONE;

		if (entry_compare_digests(&digest, block.data) < 0) {
			high = number;
			number = number >= step ? number - step : high;
		} else if (entry_compare_digests(&digest, block.data + (block.items - 1) * SEGMENT_ITEM_SIZE) > 0) {
			low = number + 1;
			number += step;
		} else {
			const uint8_t *at =
				bsearch(&digest, block.data, block.items, SEGMENT_ITEM_SIZE, entry_compare_digests);

			if (at)
				*item = segment_get_item(at);
			return at ? LOOKUP_FOUND : LOOKUP_NONE;
		}
	}
	return LOOKUP_NONE;
}

enum lookup index_next(struct index *index, struct segment_item *item, struct error *err)
{
	while (index->position / SEGMENT_BLOCK_ITEMS < index->blocks &&
	       index->position < index->cursor->header.entries) {
		struct block block;
		const enum verdict verdict = get_block(index, index->position / SEGMENT_BLOCK_ITEMS, 0, &block, err);

		if (verdict == VERDICT_SOUND)
			*item = segment_get_item(block.data +
						 index->position++ % SEGMENT_BLOCK_ITEMS * SEGMENT_ITEM_SIZE);
		if (verdict != VERDICT_UNSOUND)
			return verdict == VERDICT_FAILED ? LOOKUP_FAILED : LOOKUP_FOUND;
		index->position += SEGMENT_BLOCK_ITEMS;
	}
	return LOOKUP_NONE;
}

void index_free(struct index *index)
{
	free(index->data);
	*index = (struct index){ 0 };
}

int items_add(struct items *items, const struct segment_item *item, struct error *err)
{
	return array_push(items, *item) ? 0 : error_errno(err, ENOMEM, "cannot search the store");
}

void items_free(struct items *items)
{
	free(items->items);
	*items = (struct items){ 0 };
}

static int compare_offsets(const void *a, const void *b)
{
	return ORDER(((const struct segment_item *)a)->offset, ((const struct segment_item *)b)->offset);
}

static uint64_t end_of(const struct segment_item *item)
{
	return item->offset + item->length;
}

int items_read(struct items *wanted, struct cursor *cursor,
	       int (*visit)(void *context, const struct cursor *at, struct error *err), void *context,
	       struct error *err)
{
	const struct segment_item *items = wanted->items;
	const size_t count = wanted->count;

	array_sort(wanted, compare_offsets);
	for (size_t i = 0, last = 0; i < count; i++) {
		last = last > i ? last : i;
		while (last + 1 < count && items[last + 1].offset <= end_of(&items[last]) + BRIDGED_GAP)
			last++;

		const enum verdict verdict = cursor_confirm(cursor, &items[i], end_of(&items[last]), err);
		if (verdict == VERDICT_UNSOUND)
			cursor_set_damaged(cursor, "a checksum is wrong");
		else if (verdict == VERDICT_FAILED || visit(context, cursor, err) < 0)
			return -1;
	}
	return 0;
}
