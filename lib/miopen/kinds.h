/* miopen/kinds.h: the operations that differ between the kinds of cache file. A new kind gets its number in files.h,
 * its endings and traits in files.c, and a row in kinds.c. Files are read and written through reader.h and writer.h. */
#pragma once
#include "miopen/record.h"

struct reading;
struct writer_format;

struct kind {
	/* Of a file. Neither is there for FILE_UNKNOWN. */
	int (*read)(struct reading *reading);
	const struct writer_format *format;

	/* Of a record, as below. `describe` appends to `text`. */
	int (*check)(const struct record *record, struct error *err);
	struct record_summary (*summarize)(const struct record *record);
	bool (*changed)(const struct record *record, struct record_summary before);
	void (*describe)(struct bytes key, char *text, size_t size);
};

/* Any number that is no kind's gives the row of FILE_UNKNOWN, which refuses every record. */
const struct kind *kind_operations(enum file_kind kind);

/* Whether MIOpen could use the record: its syntax and limits, and for a kernel its length and MD5, which takes
 * decompressing it, in bounded memory. Fails with EBADMSG and the cause. */
int record_check(enum file_kind kind, const struct record *record, struct error *err);

struct record_summary record_summarize(enum file_kind kind, const struct record *record);

/* A kernel never changes. A find record has changed if its set of solvers has, or if, in its new times, another solver
 * beats the old best by over 10%. A perf record has changed if its bytes have. */
bool record_changed(enum file_kind kind, const struct record *record, struct record_summary before);

/* The key for people, printable and cut to fit: "naive_conv.cpp.o -DX=1", "2x16x16...xF ConvAsm1x1U". */
void record_describe(enum file_kind kind, struct bytes key, char *text, size_t size);
