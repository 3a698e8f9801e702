/* Reads a find or perf file, line by line. */
#include <inttypes.h>

#include "miopen/finddb.h"
#include "miopen/reading.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A line that is too long is skipped, but not for ever: it is likely to be the hole of a sparse file. */
enum {
	PIECE_SIZE = 128 << 10,
	MAX_SKIPPED = 16 * RECORD_MAX_LINE
};

struct text_reader {
	struct reading *reading;
	bool (*is_sound)(struct bytes key, const struct text_item *item);
	int (*give)(struct text_reader *reader, struct bytes key);
	uint64_t line_number;
	struct buffer made; /* a key or a value that is not in the file as one piece */
	struct text_items items;
};

static int drop_line(struct text_reader *reader, const char *why)
{
	reading_damage(reader->reading, "dropped line %" PRIu64 ": %s", reader->line_number, why);
	return 0;
}

static int make(struct text_reader *reader, struct bytes first, struct bytes separator, struct bytes second)
{
	return buffer_join(&reader->made, first, separator, second) < 0 ? reading_fail(reader->reading, ENOMEM) : 0;
}

static int give_find(struct text_reader *reader, struct bytes key)
{
	const struct text_items *items = &reader->items;

	reader->made.size = 0;
	for (size_t i = 0; i < items->count; i++) {
		if (i && buffer_append(&reader->made, ";", 1) < 0)
			return reading_fail(reader->reading, ENOMEM);
		if (make(reader, items->items[i].id, bytes_of(":"), items->items[i].values) < 0)
			return -1;
	}
	return reading_give(reader->reading, &(struct record){ key, buffer_bytes(&reader->made) });
}

static int give_perf(struct text_reader *reader, struct bytes key)
{
	for (size_t i = 0; i < reader->items.count; i++) {
		const struct text_item *item = &reader->items.items[i];

		reader->made.size = 0;
		if (make(reader, key, BYTES_NUL, item->id) < 0 ||
		    reading_give(reader->reading, &(struct record){ buffer_bytes(&reader->made), item->values }) < 0)
			return -1;
	}
	return 0;
}

static bool is_sound_find(struct bytes key, const struct text_item *item)
{
	struct find_item parsed;

	(void)key;
	return finddb_parse(item, &parsed);
}

static bool is_sound_perf(struct bytes key, const struct text_item *item)
{
	return key.size + 1 + item->id.size <= RECORD_MAX_KEY && textdb_is_plain(item->id, "") &&
	       textdb_is_plain(item->values, "");
}

static void keep_sound_items(struct text_reader *reader, struct bytes key)
{
	struct text_items *items = &reader->items;
	size_t kept = 0;

	for (size_t i = 0; i < items->count; i++)
		if (reader->is_sound(key, &items->items[i]))
			items->items[kept++] = items->items[i];
	items->malformed += items->count - kept;
	items->count = kept;
}

static bool is_space(uint8_t character)
{
	return character == ' ' || character == '\t' || character == '\r';
}

/* Files that were joined with cat have a byte order mark on later lines too. */
static struct bytes trim(struct bytes line)
{
	if (bytes_start_with(line, bytes_of(BYTE_ORDER_MARK)))
		line = bytes_after(line, strlen(BYTE_ORDER_MARK));
	while (line.size && is_space(line.data[0]))
		line = bytes_after(line, 1);
	while (line.size && is_space(line.data[line.size - 1]))
		line.size--;
	return line;
}

static int read_line(struct text_reader *reader, struct bytes line)
{
	const struct reader_source *source = reader->reading->source;
	struct bytes key, value = source->hand_edited ? trim(line) : line;
	const char *fault;

	if (line.size > RECORD_MAX_LINE)
		return drop_line(reader, "it is too long");
	if (!value.size)
		return 0;
	if (reader->line_number == 1 && line.size > 1 && line.data[0] == 0xff && line.data[1] == 0xfe)
		return reading_stop(reader->reading, "it is in UTF-16; save it as UTF-8");
	if (!textdb_cut(&value, '=', &key))
		return drop_line(reader, "it has no \"=\"");
	if (source->hand_edited) {
		key = trim(key);
		value = trim(value);
	}
	if ((fault = textdb_key_fault(key)))
		return drop_line(reader, fault);
	/* MIOpen appends without looking for the end of the last line. */
	if (value.size && memchr(value.data, '=', value.size))
		return drop_line(reader, "two records are run together");

	textdb_split(value, &reader->items);
	keep_sound_items(reader, key);
	if (!reader->items.count)
		return drop_line(reader, "it has no well-formed solver");
	const enum key_state state = reading_add_key(reader->reading, key);
	if (state != KEY_NEW)
		return state == KEY_FAILED ? -1 : 0;
	if (reader->items.malformed)
		reading_damage(reader->reading, "dropped part of line %" PRIu64 ": %zu of its solvers are malformed",
			       reader->line_number, reader->items.malformed);
	return reader->give(reader, key);
}

/* Reads the whole lines in `text`, and leaves the rest there. `*skipped` counts the bytes of a line that are gone. */
static int read_lines(struct text_reader *reader, struct buffer *text, uint64_t *skipped)
{
	struct bytes rest = buffer_bytes(text), line = { 0 };

	while (!reader->reading->stopped && textdb_cut(&rest, '\n', &line)) {
		if ((*skipped ? drop_line(reader, "it is too long") : read_line(reader, line)) < 0)
			return -1;
		*skipped = 0;
		reader->line_number++;
	}
	if (*skipped || line.size > RECORD_MAX_LINE) {
		*skipped += line.size;
		line.size = 0;
	}
	if (line.size)
		memmove(text->data, line.data, line.size);
	text->size = line.size;
	return *skipped > MAX_SKIPPED ? reading_stop(reader->reading, "it has a line without end") : 0;
}

/* Some editors end lines with a CR alone. What the last byte is stays open until more has been read. */
static void end_lines_at_bare_returns(struct buffer *text)
{
	for (size_t i = 0; i + 1 < text->size; i++)
		if (text->data[i] == '\r' && text->data[i + 1] != '\n')
			text->data[i] = '\n';
}

static int read_file(struct text_reader *reader)
{
	struct reading *reading = reader->reading;
	cleanup(buffer_free) struct buffer text = { 0 };
	uint64_t skipped = 0;

	for (uint64_t offset = 0; offset < reading->size && !reading->stopped;) {
		const size_t size = reading->size - offset < PIECE_SIZE ? (size_t)(reading->size - offset) : PIECE_SIZE;

		if (buffer_reserve(&text, size) < 0)
			return reading_fail(reading, ENOMEM);
		const ssize_t got = fs_read_at(reading->source->fd, text.data + text.size, size, offset);
		if (got < 0)
			return reading_fail(reading, errno);
		if (!got)
			break;
		offset += (size_t)got;
		text.size += (size_t)got;
		if (reading->source->hand_edited)
			end_lines_at_bare_returns(&text);
		if (read_lines(reader, &text, &skipped) < 0)
			return -1;
	}
	if (reading->stopped || (!skipped && !text.size))
		return 0;
	if (skipped)
		return drop_line(reader, "it is too long");
	if (!reading->source->hand_edited)
		return drop_line(reader, "it is torn: the file ends within it");
	return read_line(reader, buffer_bytes(&text));
}

static int read_with(struct text_reader *reader)
{
	reader->line_number = 1;
	const int result = read_file(reader);

	buffer_free(&reader->made);
	return result;
}

int reader_find_text(struct reading *reading)
{
	return read_with(&(struct text_reader){ .reading = reading, .is_sound = is_sound_find, .give = give_find });
}

int reader_perf_text(struct reading *reading)
{
	return read_with(&(struct text_reader){ .reading = reading, .is_sound = is_sound_perf, .give = give_perf });
}
