/* miopen/record.h: one kernel, find record or tuning as a key and a value, whatever file it came from.
 *
 *   kind            key                                    value
 *   FILE_KERNELS    name NUL arguments                     uncompressed size (8 bytes, little-endian), MD5 (32), blob
 *   FILE_FIND       the line up to its "="                 the rest of the line, without its end
 *   FILE_PERF_TEXT  the line up to its "=", NUL, solver    that solver's parameters
 *   FILE_PERF_SQL   see perfdb.h                           likewise
 */
#pragma once
#include "miopen/files.h"
#include "util/bytes.h"
#include "util/error.h"

/* Far above real sizes: keys of 1 KB, lines of 700 bytes, kernels of 8 KB to a few MB. */
enum {
	RECORD_MAX_KEY = 64 << 10,
	RECORD_MAX_LINE = 1 << 20,
	RECORD_MAX_VALUE = 64 << 20,
	RECORD_MAX_UNCOMPRESSED = 1 << 30,
};

struct record {
	struct bytes key, value;
};

/* What tells a real change of a record from the noise in a new measurement. */
struct record_summary {
	uint64_t content; /* find: a hash of the set of solvers; perf: of the value; kernels: 0 */
	uint64_t best;	  /* find: a hash of the fastest solver's name; else 0 */
};

/* Whether MIOpen could use the record: its syntax and limits, and for a kernel its length and MD5, which takes
 * decompressing it, in bounded memory. Fails with EBADMSG and the cause. */
int record_check(enum file_kind kind, const struct record *record, struct error *err);

struct record_summary record_summarize(enum file_kind kind, const struct record *record);

/* A kernel never changes. A find record has changed if its set of solvers has, or if, in its new times, another solver
 * beats the old best by over 10%. A perf record has changed if its bytes have. */
bool record_changed(enum file_kind kind, const struct record *record, struct record_summary before);

/* The lowest positive time in a find record, or INFINITY. */
double record_best_time(struct bytes value);

/* The key for people, printable and cut to fit: "naive_conv.cpp.o -DX=1", "2x16x16...xF ConvAsm1x1U". */
void record_describe(enum file_kind kind, struct bytes key, char *text, size_t size);
