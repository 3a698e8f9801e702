/* miopen/kinds.h: all that differs between the kinds of cache file. A new kind gets its number and its endings in
 * files.h and files.c, and a row in kinds.c. Other folders use it through files.h, record.h, reader.h and writer.h. */
#pragma once
#include "miopen/record.h"

struct reading;
struct writer_format;

struct kind {
	const char *noun;
	bool is_sqlite;
	bool is_tuning; /* its records cost GPU hours */

	/* Of a file. Neither is there for FILE_UNKNOWN. */
	int (*read)(struct reading *reading);
	const struct writer_format *format;

	/* Of a record, as in record.h. `describe` appends to `text`. */
	int (*check)(const struct record *record, struct error *err);
	struct record_summary (*summarize)(const struct record *record);
	bool (*changed)(const struct record *record, struct record_summary before);
	void (*describe)(struct bytes key, char *text, size_t size);
};

/* Any number that is no kind's gives the row of FILE_UNKNOWN, which refuses every record. */
const struct kind *kind_of(enum file_kind kind);
