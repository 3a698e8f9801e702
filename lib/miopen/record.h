/* miopen/record.h: one kernel, find record or tuning as a key and a value, whatever file it came from.
 *
 *   kind            key                                    value
 *   FILE_KERNELS    name NUL arguments                     uncompressed size (8 bytes, little-endian), MD5 (32), blob
 *   FILE_FIND       the line up to its "="                 the rest of the line, without its end
 *   FILE_PERF_TEXT  the line up to its "=", NUL, solver    that solver's parameters
 *   FILE_PERF_SQL   see perfdb.h                           likewise
 */
#pragma once
#include "util/bytes.h"
#include "util/error.h"

/* Segments record these numbers. kinds.h says what sets each apart. */
enum file_kind {
	FILE_UNKNOWN = 0,
	FILE_KERNELS = 1,
	FILE_FIND = 2,
	FILE_PERF_TEXT = 3,
	FILE_PERF_SQL = 4,
	FILE_KINDS,
};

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
