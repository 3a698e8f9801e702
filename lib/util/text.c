#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((format(printf, 4, 0))) static bool format_at(char *buffer, size_t size, size_t used, const char *format,
							    va_list arguments)
{
	const int length = vsnprintf(buffer + used, size - used, format, arguments);

	return length >= 0 && (size_t)length < size - used;
}

bool text_copy(char *buffer, size_t size, const char *text)
{
	const size_t length = strnlen(text, size - 1);
	const bool whole = !text[length];

	memmove(buffer, text, length);
	buffer[length] = '\0';
	return whole;
}

bool text_format(char *buffer, size_t size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const bool whole = format_at(buffer, size, 0, format, arguments);
	va_end(arguments);
	return whole;
}

bool text_append(char *buffer, size_t size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const bool whole = format_at(buffer, size, strlen(buffer), format, arguments);
	va_end(arguments);
	return whole;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

bool text_is_below(const char *path, const char *directory)
{
	const size_t length = strlen(directory);

	return length && !strncmp(path, directory, length) && (!path[length] || path[length] == '/');
}

bool text_to_number(const char *text, uint64_t *number)
{
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*number = strtoull(text, &end, 10);
	return !errno && !*end;
}

void text_hex(char *digits, const void *bytes, size_t size)
{
	for (const unsigned char *byte = bytes; size--; byte++) {
		*digits++ = "0123456789abcdef"[*byte >> 4];
		*digits++ = "0123456789abcdef"[*byte & 15];
	}
	*digits = '\0';
}

size_t text_character_length(const char *text)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *byte = (const unsigned char *)text;

	if (*byte < 0x80)
		return 1;
	if (*byte < 0xc0 || *byte > 0xf4)
		return 0;
	const size_t length = *byte < 0xe0 ? 2 : *byte < 0xf0 ? 3 : 4;
	uint32_t code = *byte & (0x7fu >> length);
	for (size_t i = 1; i < length; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (byte[i] & 0x3f);
	}
	return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

void text_make_printable(char *text)
{
	while (*text) {
		const unsigned char *byte = (const unsigned char *)text;
		const size_t length = text_character_length(text);

		if (!length || *byte < 0x20 || *byte == 0x7f || (byte[0] == 0xc2 && byte[1] < 0xa0))
			*text++ = '?';
		else
			text += length;
	}
}

struct short_text text_size(uint64_t bytes)
{
	struct short_text made;
	const char *unit = "KMGTPE";
	double value = (double)bytes / 1024;

	for (; value >= 999.5; unit++)
		value /= 1024;
	const int tenths = (int)(value * 10 + 0.5);
	if (bytes < 1000)
		text_format(made.text, sizeof made.text, "%" PRIu64, bytes);
	else if (tenths < 100 && tenths % 10)
		text_format(made.text, sizeof made.text, "%d.%d%c", tenths / 10, tenths % 10, *unit);
	else
		text_format(made.text, sizeof made.text, "%d%c", (int)(value + 0.5), *unit);
	return made;
}

struct short_text text_count(uint64_t count, const char *noun)
{
	struct short_text made;

	text_format(made.text, sizeof made.text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
	return made;
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static unsigned lesser(unsigned a, unsigned b)
{
	return a < b ? a : b;
}

unsigned text_distance(const char *a, const char *b)
{
	enum {
		LONGEST = 96
	};
	const unsigned rows = (unsigned)strnlen(a, LONGEST), columns = (unsigned)strnlen(b, LONGEST);
	unsigned char cost[LONGEST + 1][LONGEST + 1] = { { 0 } };

	for (unsigned i = 0; i <= rows; i++) {
		for (unsigned j = 0; j <= columns; j++) {
			unsigned best = i + j;

			if (i && j)
				best = lesser(lesser(cost[i - 1][j], cost[i][j - 1]) + 1,
					      cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
				best = lesser(best, cost[i - 2][j - 2] + 1u);
			cost[i][j] = (unsigned char)best;
		}
	}
	return cost[rows][columns];
}

void text_say(const char *format, ...)
{
	char line[4096] = "miopen-cache: ";
	va_list arguments;

	va_start(arguments, format);
	format_at(line, sizeof line, strlen(line), format, arguments);
	va_end(arguments);
	text_make_printable(line);

	size_t length = strlen(line);
	line[length++] = '\n';
	while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
		;
}
