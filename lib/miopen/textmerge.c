#include "miopen/textmerge.h"

#include "miopen/kinds.h"
#include "miopen/textdb.h"
#include "util/cleanup.h"

#include <stdlib.h>

struct addition *additions_add(struct additions *additions, const struct record *record)
{
	const size_t size = record->key.size + record->value.size;
	uint8_t *copy = malloc(size);
	struct addition *added = copy ? array_add(additions) : NULL;

	if (!added) {
		free(copy);
		return NULL;
	}
	memcpy(copy, record->key.data, record->key.size);
	if (record->value.size)
		memcpy(copy + record->key.size, record->value.data, record->value.size);
	added->record = (struct record){ { copy, record->key.size }, { copy + record->key.size, record->value.size } };
	additions->bytes += size;
	return added;
}

void additions_free(struct additions *additions)
{
	array_for_each(addition, additions)
		free((void *)addition->record.key.data);
	free(additions->items);
	*additions = (struct additions){ 0 };
}

/* A perf record's key is its line's, a NUL, and its solver. */
static struct bytes line_key(const struct addition *addition, struct bytes *solver)
{
	struct bytes rest = addition->record.key, key;

	textdb_cut(&rest, '\0', &key);
	if (solver)
		*solver = rest;
	return key;
}

static int compare_additions(const void *a, const void *b)
{
	return bytes_compare(((const struct addition *)a)->record.key, ((const struct addition *)b)->record.key);
}

/* The first addition whose line's key is not below `key`. */
static size_t first_from(const struct additions *additions, struct bytes key)
{
	size_t low = 0, high = additions->count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (bytes_compare(line_key(&additions->items[middle], NULL), key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static size_t count_for(const struct additions *additions, size_t first, struct bytes key)
{
	size_t end = first;

	while (end < additions->count && bytes_equal(line_key(&additions->items[end], NULL), key))
		end++;
	return end - first;
}

struct output {
	struct buffer *text;
	bool failed;
};

static void put(struct output *out, const char *before, struct bytes bytes)
{
	out->failed |= buffer_join(out->text, bytes_of(before), bytes) < 0;
}

static struct addition *addition_for(struct addition *group, size_t count, struct bytes solver)
{
	struct bytes its;

	for (size_t i = 0; i < count; i++)
		if (line_key(&group[i], &its), bytes_equal(its, solver))
			return &group[i];
	return NULL;
}

static bool has_item(struct bytes items, struct bytes solver)
{
	struct bytes item, its;

	while (items.size) {
		textdb_cut(&items, ';', &item);
		textdb_cut(&item, ':', &its);
		if (bytes_equal(its, solver))
			return true;
	}
	return false;
}

/* Where a torn line runs into the next, only the items before that are its own. The rest would spoil what we add. */
static struct bytes own_items(struct bytes value)
{
	const uint8_t *next = value.size ? memchr(value.data, '=', value.size) : NULL;
	const uint8_t *end = next ? memrchr(value.data, ';', (size_t)(next - value.data)) : NULL;

	return next ? (struct bytes){ value.data, end ? (size_t)(end - value.data) : 0 } : value;
}

/* Decides which additions of one line are written. `old` is the line's value, or empty. */
static bool choose(bool by_solver, struct bytes old, struct addition *group, size_t count)
{
	const struct bytes all = old;
	struct bytes item, solver;
	bool any = false;

	for (size_t i = 0; i < count; i++)
		group[i].is_written =
			by_solver || !old.size || (group[i].replaces && !bytes_equal(old, group[i].record.value));
	while (by_solver && old.size) {
		textdb_cut(&old, ';', &item);
		textdb_cut(&item, ':', &solver);
		struct addition *rival = addition_for(group, count, solver);

		/* Of items with one solver, MIOpen reads the first. */
		if (rival && !has_item((struct bytes){ all.data, (size_t)(solver.data - all.data) }, solver))
			rival->is_written = rival->replaces && !bytes_equal(item, rival->record.value);
	}
	for (size_t i = 0; i < count; i++)
		any |= group[i].is_written;
	return any;
}

static void put_line(struct output *out, bool by_solver, struct bytes old, struct addition *group, size_t count)
{
	const char *separator = "=";
	struct bytes item, solver;

	put(out, "", line_key(group, NULL));
	for (size_t i = 0; i < count; i++) {
		if (!group[i].is_written)
			continue;
		line_key(&group[i], &solver);
		put(out, separator, solver);
		put(out, by_solver ? ":" : "", group[i].record.value);
		separator = ";";
	}
	while (by_solver && old.size) {
		textdb_cut(&old, ';', &item);
		textdb_cut(&(struct bytes){ item.data, item.size }, ':', &solver);
		const struct addition *rival = addition_for(group, count, solver);

		if (!rival || !rival->is_written)
			put(out, ";", item);
	}
	put(out, "\n", (struct bytes){ 0 });
}

int textmerge(enum file_kind kind, struct bytes text, struct additions *additions, struct buffer *merged)
{
	cleanup_free bool *has_line = calloc(additions->count + 1, sizeof *has_line);
	const bool by_solver = kind_traits(kind)->has_solver_keys;
	struct output out = { .text = merged, .failed = !has_line };
	struct bytes line, key;

	merged->size = 0;
	array_sort(additions, compare_additions);
	while (text.size && !out.failed) {
		textdb_cut(&text, '\n', &line);
		struct bytes value = { line.data, line.size - (line.size && line.data[line.size - 1] == '\r') };

		textdb_cut(&value, '=', &key);
		/* Of lines with one key, MIOpen reads the first that has anything after its "=". */
		const bool is_read = line.size > key.size + 1;
		const size_t first = first_from(additions, key),
			     count = has_line[first] || !is_read ? 0 : count_for(additions, first, key);

		value = own_items(value);
		has_line[first] |= count > 0;
		if (count && choose(by_solver, value, additions->items + first, count)) {
			put_line(&out, by_solver, value, additions->items + first, count);
		} else {
			put(&out, "", line);
			put(&out, "\n", (struct bytes){ 0 });
		}
	}
	for (size_t first = 0, count; first < additions->count && !out.failed; first += count) {
		count = count_for(additions, first, line_key(&additions->items[first], NULL));
		if (!has_line[first] && choose(by_solver, (struct bytes){ 0 }, additions->items + first, count))
			put_line(&out, by_solver, (struct bytes){ 0 }, additions->items + first, count);
	}
	return out.failed ? -1 : 0;
}
