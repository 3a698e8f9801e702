#include "miopen/btree.h"

#include <errno.h>

#include "miopen/dbfile.h"

enum {
	INDEX_INTERIOR = 2,
	TABLE_INTERIOR = 5,
	INDEX_LEAF = 10,
	TABLE_LEAF = 13
};
enum {
	LEAF_HEADER = 8,
	INTERIOR_HEADER = 12,
	CELL_POINTER = 2,
	PAGE_NUMBER = 4,
	MAX_VARINT = 8
};

/* A row in SQLite's record format, as pieces, so that its columns are copied only into their pages. */
struct payload {
	uint8_t header[1 + BTREE_MAX_COLUMNS * MAX_VARINT];
	uint8_t integers[BTREE_MAX_COLUMNS][8];
	struct bytes pieces[1 + BTREE_MAX_COLUMNS];
	size_t next; /* the first piece that is not used up */
	size_t size;
};

/* For numbers below 2^56: the form of larger ones differs, and neither a size nor a count of rows gets there. */
static size_t put_varint(uint8_t *at, uint64_t number)
{
	size_t size = 1;

	while (size < MAX_VARINT && number >> (7 * size))
		size++;
	for (size_t i = 0; i < size; i++)
		at[i] = (uint8_t)((number >> (7 * (size - 1 - i)) & 0x7f) | (i + 1 < size ? 0x80 : 0));
	return size;
}

/* Returns the serial type, which says how many of the bytes are kept. */
static uint64_t encode_integer(uint64_t integer, uint8_t storage[8], struct bytes *piece)
{
	static const uint8_t sizes[] = { [1] = 1, 2, 3, 4, 6, 8 };
	size_t type = 1;

	while (sizes[type] < 8 && integer >> (8 * sizes[type] - 1))
		type++;
	put_be32(storage, (uint32_t)(integer >> 32));
	put_be32(storage + 4, (uint32_t)integer);
	*piece = (struct bytes){ storage + 8 - sizes[type], sizes[type] };
	return type;
}

static void encode_row(struct payload *payload, const struct btree_value *values, size_t count)
{
	size_t header_size = 1;

	payload->next = payload->size = 0;
	for (size_t i = 0; i < count; i++) {
		struct bytes *piece = &payload->pieces[1 + i];
		uint64_t type = 0;

		*piece = values[i].bytes;
		if (values[i].type == BTREE_INTEGER)
			type = encode_integer(values[i].integer, payload->integers[i], piece);
		else if (values[i].type != BTREE_NULL)
			type = 2 * (uint64_t)piece->size + (values[i].type == BTREE_TEXT ? 13 : 12);
		header_size += put_varint(payload->header + header_size, type);
		payload->size += piece->size;
	}
	payload->header[0] = (uint8_t)header_size;
	payload->pieces[0] = (struct bytes){ payload->header, header_size };
	payload->size += header_size;
}

static void take_payload(struct payload *payload, uint8_t *to, size_t size)
{
	while (size) {
		struct bytes *piece = &payload->pieces[payload->next];
		const size_t part = piece->size < size ? piece->size : size;

		if (part) {
			memcpy(to, piece->data, part);
			*piece = (struct bytes){ piece->data + part, piece->size - part };
		}
		payload->next += !piece->size;
		to += part;
		size -= part;
	}
}

/* How much of a payload stays in its cell. The format leaves no choice. */
static size_t local_size(const struct btree *tree, size_t size)
{
	const size_t page = tree->file->page_size;
	const size_t most = tree->kind == BTREE_INDEX ? (page - 12) * 64 / 255 - 23 : page - 35;
	const size_t least = (page - 12) * 32 / 255 - 23;

	if (size <= most)
		return size;
	const size_t remainder = least + (size - least) % (page - PAGE_NUMBER);
	return remainder <= most ? remainder : least;
}

/* Appends a chain of pages, each of which starts with the number of the next. */
static int append_overflow(struct pagefile *file, struct payload *payload, size_t size)
{
	const size_t room = file->page_size - PAGE_NUMBER;

	while (size) {
		const size_t part = size < room ? size : room;
		uint8_t *page = pagefile_take(file);

		if (!page)
			return -1;
		size -= part;
		put_be32(page, size ? pagefile_after(file, pagefile_after(file, file->count)) : 0);
		take_payload(payload, page + PAGE_NUMBER, part);
		memset(page + PAGE_NUMBER + part, 0, room - part);
		if (pagefile_append(file, page) < 0)
			return -1;
	}
	return 0;
}

static size_t header_start(const struct btree *tree)
{
	return tree->kind == BTREE_SCHEMA ? DBFILE_HEADER_SIZE : 0;
}

static size_t pointers_end(const struct btree *tree, unsigned height)
{
	return header_start(tree) + (height ? INTERIOR_HEADER : LEAF_HEADER) +
	       CELL_POINTER * (size_t)tree->levels[height].cells;
}

static int open_page(struct btree *tree, unsigned height)
{
	tree->levels[height] = (struct btree_level){ .page = pagefile_take(tree->file), .top = tree->file->page_size };
	tree->depth += height == tree->depth;
	return tree->levels[height].page ? 0 : -1;
}

static void seal_page(struct btree *tree, unsigned height, uint32_t last_child)
{
	const struct btree_level *level = &tree->levels[height];
	uint8_t *header = level->page + header_start(tree);
	const size_t end = pointers_end(tree, height);

	memset(header, 0, LEAF_HEADER);
	if (tree->kind == BTREE_INDEX)
		header[0] = height ? INDEX_INTERIOR : INDEX_LEAF;
	else
		header[0] = height ? TABLE_INTERIOR : TABLE_LEAF;
	put_be16(header + 3, (uint16_t)level->cells);
	put_be16(header + 5, (uint16_t)level->top);
	if (height)
		put_be32(header + LEAF_HEADER, last_child);
	memset(level->page + end, 0, level->top - end);
}

static uint8_t *add_cell(struct btree *tree, unsigned height, size_t size);

/* Appends a full page, and gives its parent a cell with its number and its greatest key. A table's leaf keeps all of
 * its rows. Any other page gives up its last cell for this, rather than wait for the next one, which might be the last
 * of all and so leave an empty page behind it. */
static int close_page(struct btree *tree, unsigned height)
{
	struct btree_level *level = &tree->levels[height];
	const uint8_t *last = level->page + level->top;
	const size_t child_size = height ? PAGE_NUMBER : 0;
	const uint32_t last_child = height ? get_be32(last) : 0;
	struct bytes key = { last + child_size, level->last_size - child_size };
	uint8_t row_id[MAX_VARINT];

	if (tree->kind == BTREE_SCHEMA || height + 1 == BTREE_MAX_DEPTH) {
		errno = E2BIG;
		return -1;
	}
	if (tree->kind == BTREE_TABLE && !height) {
		key = (struct bytes){ row_id, put_varint(row_id, tree->rows) };
	} else {
		level->cells--;
		level->top += level->last_size;
	}
	uint8_t *cell = add_cell(tree, height + 1, PAGE_NUMBER + key.size);
	if (!cell)
		return -1;
	memcpy(cell + PAGE_NUMBER, key.data, key.size);
	seal_page(tree, height, last_child);
	if (pagefile_append(tree->file, level->page) < 0)
		return -1;
	put_be32(cell, tree->file->count);
	return 0;
}

/* Gives the place for a cell, which the caller fills. */
static uint8_t *add_cell(struct btree *tree, unsigned height, size_t size)
{
	struct btree_level *level = &tree->levels[height];

	if (!level->page && open_page(tree, height) < 0)
		return NULL;
	if (pointers_end(tree, height) + CELL_POINTER + size > level->top &&
	    (close_page(tree, height) < 0 || open_page(tree, height) < 0))
		return NULL;
	level->last_size = (uint32_t)size;
	level->top -= level->last_size;
	put_be16(level->page + pointers_end(tree, height), (uint16_t)level->top);
	level->cells++;
	return level->page + level->top;
}

int btree_add(struct btree *tree, const struct btree_value *values, size_t count)
{
	struct payload payload;
	uint8_t head[2 * MAX_VARINT];

	encode_row(&payload, values, count);
	const size_t local = local_size(tree, payload.size), overflow = payload.size - local;
	size_t head_size = put_varint(head, payload.size);
	if (tree->kind != BTREE_INDEX)
		head_size += put_varint(head + head_size, tree->rows + 1);

	uint8_t *cell = add_cell(tree, 0, head_size + local + (overflow ? PAGE_NUMBER : 0));
	if (!cell)
		return -1;
	tree->rows++;
	memcpy(cell, head, head_size);
	take_payload(&payload, cell + head_size, local);
	if (overflow)
		put_be32(cell + head_size + local, pagefile_after(tree->file, tree->file->count));
	return append_overflow(tree->file, &payload, overflow);
}

int btree_finish(struct btree *tree, uint32_t root)
{
	if (!tree->depth && open_page(tree, 0) < 0)
		return -1;
	for (unsigned height = 0; height + 1 < tree->depth; height++) {
		seal_page(tree, height, tree->file->count);
		if (pagefile_append(tree->file, tree->levels[height].page) < 0)
			return -1;
	}
	seal_page(tree, tree->depth - 1, tree->file->count);
	return pagefile_write(tree->file, root, tree->levels[tree->depth - 1].page);
}

uint8_t *btree_finish_schema(struct btree *tree)
{
	if (!tree->depth && open_page(tree, 0) < 0)
		return NULL;
	seal_page(tree, 0, 0);
	return tree->levels[0].page;
}
