#include "miopen/textdb.h"

#include "miopen/record.h"

bool textdb_cut(struct bytes *rest, char separator, struct bytes *part)
{
	const struct bytes all = *rest;
	const uint8_t *found = all.size ? memchr(all.data, separator, all.size) : NULL;

	*part = (struct bytes){ all.data, found ? (size_t)(found - all.data) : all.size };
	*rest = found ? (struct bytes){ found + 1, all.size - part->size - 1 } : (struct bytes){ all.data, 0 };
	return found;
}

/* Every byte of a fill passes here, so it goes by words: only a byte below ' ' gains its top bit by the subtraction. */
static bool has_control(struct bytes text)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t found = 0;
	size_t i = 0;

	for (; i + 8 <= text.size; i += 8)
		found |= (get_le64(text.data + i) - ' ' * ones) & ~get_le64(text.data + i) & 0x80 * ones;
	for (; i < text.size; i++)
		found |= text.data[i] < ' ';
	return found;
}

bool textdb_is_plain(struct bytes text, const char *separators)
{
	for (; text.size && *separators; separators++)
		if (memchr(text.data, *separators, text.size))
			return false;
	return !has_control(text);
}

static bool has_id(const struct text_items *items, struct bytes id)
{
	for (size_t i = 0; i < items->count; i++)
		if (bytes_equal(items->items[i].id, id))
			return true;
	return false;
}

void textdb_split(struct bytes value, struct text_items *items)
{
	items->count = items->malformed = 0;
	while (value.size) {
		struct text_item item;

		textdb_cut(&value, ';', &item.values);
		if (!item.values.size)
			continue;
		if (!textdb_cut(&item.values, ':', &item.id) || !item.id.size || items->count == TEXTDB_MAX_ITEMS)
			items->malformed++;
		else if (!has_id(items, item.id))
			items->items[items->count++] = item;
	}
}

const char *textdb_key_fault(struct bytes key)
{
	if (!key.size)
		return "it has no key";
	if (key.size > RECORD_MAX_KEY)
		return "its key is too long";
	return textdb_is_plain(key, "=\"") ? NULL : "its key is malformed";
}

const char *textdb_perf_fault(struct bytes key, struct bytes value)
{
	struct bytes problem, solver = key;

	if (key.size > RECORD_MAX_KEY)
		return "its key is too long";
	if (value.size > RECORD_MAX_LINE - key.size - 1)
		return "it is too long";
	textdb_cut(&solver, '\0', &problem);
	if (!solver.size || !textdb_is_plain(solver, "=;:"))
		return "its solver is malformed";
	if (!textdb_is_plain(value, "=;"))
		return "its parameters are malformed";
	return textdb_key_fault(problem);
}
