#include "miopen/reading.h"

#include <stdarg.h>
#include <xxhash.h>

#include "util/clock.h"
#include "util/text.h"

enum {
	MAX_NAMED_FAULTS = 10
};

static void say(const struct reading *reading, const char *what)
{
	char text[PATH_MAX + 512];

	text_format(text, sizeof text, "%s: %s", reading->source->path, what);
	text_make_printable(text);
	if (reading->visitor->damage)
		reading->visitor->damage(reading->visitor->context, text);
}

void reading_damage(struct reading *reading, const char *format, ...)
{
	char what[500];
	va_list arguments;

	if (++reading->faults > MAX_NAMED_FAULTS)
		return;
	va_start(arguments, format);
	vsnprintf(what, sizeof what, format, arguments);
	va_end(arguments);
	say(reading, what);
}

int reading_stop(struct reading *reading, const char *why)
{
	char what[500];

	text_format(what, sizeof what, "dropped %s: %s", reading->seen_count ? "the rest of the file" : "the file",
		    why);
	say(reading, what);
	reading->stopped = true;
	return 0;
}

int reading_fail(struct reading *reading, int code)
{
	return error_errno(reading->err, code, "cannot read %s", reading->source->path);
}

static uint64_t *find_slot(uint64_t *table, size_t capacity, uint64_t hash)
{
	size_t at = hash & (capacity - 1);

	while (table[at] && table[at] != hash)
		at = (at + 1) & (capacity - 1);
	return &table[at];
}

static int grow(struct reading *reading)
{
	const size_t capacity = reading->seen_capacity ? 2 * reading->seen_capacity : 256;
	uint64_t *table = calloc(capacity, sizeof *table);

	if (!table)
		return reading_fail(reading, ENOMEM);
	/* With a seed that a file could foresee, it could make all of its keys collide. */
	if (!reading->seen)
		reading->seed = (uint64_t)clock_us() ^ (uintptr_t)table;
	for (size_t i = 0; i < reading->seen_capacity; i++)
		if (reading->seen[i])
			*find_slot(table, capacity, reading->seen[i]) = reading->seen[i];
	free(reading->seen);
	reading->seen = table;
	reading->seen_capacity = capacity;
	return 0;
}

enum key_state reading_add_key(struct reading *reading, struct bytes key)
{
	if (reading->seen_count == READER_MAX_RECORDS) {
		reading_stop(reading, "it has too many records");
		return KEY_SKIPPED;
	}
	if (2 * reading->seen_count == reading->seen_capacity && grow(reading) < 0)
		return KEY_FAILED;
	const uint64_t hash = XXH64(key.data, key.size, reading->seed) | UINT64_C(1) << 63;
	uint64_t *slot = find_slot(reading->seen, reading->seen_capacity, hash);
	if (*slot)
		return KEY_SKIPPED;
	*slot = hash;
	reading->seen_count++;
	return KEY_NEW;
}

int reading_give(struct reading *reading, const struct record *record)
{
	return reading->visitor->record(reading->visitor->context, record, reading->err) < 0 ? -1 : 0;
}

int reading_give_once(struct reading *reading, const struct record *record)
{
	const enum key_state state = reading_add_key(reading, record->key);

	return state == KEY_NEW ? reading_give(reading, record) : state == KEY_FAILED ? -1 : 0;
}

void reading_end(struct reading *reading)
{
	char what[64];

	if (reading->faults > MAX_NAMED_FAULTS) {
		text_format(what, sizeof what, "dropped more, in %s",
			    text_count(reading->faults - MAX_NAMED_FAULTS, "place").text);
		say(reading, what);
	}
	free(reading->seen);
}
