/* util/table.h: columns for people, as wide as their widest cell. */
#pragma once
#include <stdio.h>

#include "util/array.h"

enum {
	TABLE_MOST_COLUMNS = 16
};

struct table {
	const char *alignment; /* 'l' or 'r' for each column */
	struct names cells;
	bool failed; /* memory ran out */
};

/* Adds the next cell, row by row, and makes it printable. */
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints and empties it. Returns -1, having printed nothing, if memory ran out. */
int table_flush(struct table *table, FILE *stream);
