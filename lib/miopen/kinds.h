/* miopen/kinds.h: all that differs between the kinds of cache file. A new kind gets a number in record.h and a row in
 * kinds.c. Other code asks for a trait or calls an operation, and names no kind. */
#pragma once
#include "miopen/record.h"

struct reading;
struct writer_format;

/* Entries, in the three groups that people are told of. */
struct counts {
	uint64_t kernels, find_records, perf_records;
};

/* How the name of a cache file ends, and that of the system file behind it: the variant, and then `system`. */
struct ending {
	const char *cache, *variant, *system;
};

struct kind {
	struct ending endings[4]; /* the first that fits counts; an empty one ends them */
	bool names_back_end;	  /* its system file has ".HIP" or ".OpenCL" before the ending */

	const char *noun; /* "find record" */
	const char *word; /* "find", in options and columns */
	size_t counter;	  /* its offset in `struct counts` */

	bool is_sqlite;
	/* Text with a record for each solver of a line, and not one for the whole line. */
	bool has_solver_keys;
	/* Code: large, as good from anyone, and cheap to make again. So it is kept once on a node, apart for each way
	 * of compiling, travels before the records that name it, and may be evicted. */
	bool holds_kernels;
	/* Its records depend on a search's switches, and are kept apart by them. */
	bool has_switches;
	/* Its records cost GPU hours, and two that differ are not as good as each other. */
	bool is_tuning;

	/* Of a file; reader.h and writer.h call them. Neither is there for FILE_UNKNOWN. */
	int (*read)(struct reading *reading);
	const struct writer_format *format;

	/* Of a record, as below. `describe` appends to `text`. */
	int (*check)(const struct record *record, struct error *err);
	struct record_summary (*summarize)(const struct record *record);
	bool (*changed)(const struct record *record, struct record_summary before);
	void (*describe)(struct bytes key, char *text, size_t size);
	struct bytes (*stored_key)(struct bytes key, struct buffer *storage); /* NULL if each entry has one key */
	double (*best_time)(struct bytes value); /* NULL unless values are measured, so that the quicker is better */
};

/* Any number that is no kind's gives the row of FILE_UNKNOWN, which has no trait and refuses every record. */
const struct kind *kind_traits(enum file_kind kind);

/* Whether MIOpen could use the record: its syntax and limits, and for a kernel its length and MD5, which takes
 * decompressing it, in bounded memory. Fails with EBADMSG and the cause. */
int record_check(enum file_kind kind, const struct record *record, struct error *err);

struct record_summary record_summarize(enum file_kind kind, const struct record *record);

/* A kernel never changes. A find record has changed if its set of solvers has, or if, in its new times, another solver
 * beats the old best by over 10%. A perf record has changed if its bytes have. */
bool record_changed(enum file_kind kind, const struct record *record, struct record_summary before);

/* The key for people, printable and cut to fit: "naive_conv.cpp.o -DX=1", "2x16x16...xF ConvAsm1x1U". */
void record_describe(enum file_kind kind, struct bytes key, char *text, size_t size);

/* Of the keys under which MIOpen asks for one entry, the one that a store has. It may lie in `storage`. */
struct bytes record_stored_key(enum file_kind kind, struct bytes key, struct buffer *storage);

void counts_add(struct counts *counts, enum file_kind kind, uint64_t entries);
void counts_merge(struct counts *counts, const struct counts *more);
uint64_t counts_total(const struct counts *counts);
