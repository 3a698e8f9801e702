#include "util/table.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "util/text.h"

void table_cell(struct table *table, const char *format, ...)
{
	char text[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	text_make_printable(text);
	table->failed |= names_add(&table->cells, text) < 0;
}

static int width_of(const char *text)
{
	int characters = 0;

	for (; *text; text++)
		characters += (*text & 0xc0) != 0x80;
	return characters;
}

static void print_cells(const struct table *table, FILE *stream)
{
	const size_t columns = strlen(table->alignment);
	int widths[TABLE_MOST_COLUMNS] = { 0 };

	for (size_t i = 0; columns && i < table->cells.count; i++)
		if (width_of(table->cells.items[i]) > widths[i % columns])
			widths[i % columns] = width_of(table->cells.items[i]);
	for (size_t i = 0; columns && i < table->cells.count; i++) {
		const char *cell = table->cells.items[i];
		const bool right = table->alignment[i % columns] == 'r', last = i % columns == columns - 1;
		const int padding = widths[i % columns] - width_of(cell);

		fprintf(stream, "%*s%s%*s%s", right ? padding : 0, "", cell, right || last ? 0 : padding, "",
			last ? "\n" : "  ");
	}
}

int table_flush(struct table *table, FILE *stream)
{
	if (!table->failed)
		print_cells(table, stream);
	names_free(&table->cells);
	return table->failed ? -1 : 0;
}
