/* miopen/perfdb.h: a record of FILE_PERF_SQL as a row of perf_db, joined to its row of config.
 *
 * The key has a word COLUMN=VALUE for each column of one of perfdb_schemas, in that order, with a NUL between words:
 *
 *   layout=NCHW  data_type=FP32  direction=F  spatial_dim=2  ...  group_count=1  solver=ConvAsm1x1U
 *
 * Numbers are decimal, as "%lld" prints them. Ids are local to a file, so no key holds one. The value is `params`.
 */
#pragma once
#include "miopen/record.h"

enum {
	PERFDB_SCHEMAS = 3,
	PERFDB_MAX_COLUMNS = 27
};

struct perf_column {
	const char *name;
	bool is_number;
};

/* The columns of config but its id; then `solver`; then the rest of perf_db's unique index but `config`. */
struct perf_schema {
	const struct perf_column *columns;
	size_t count, config_count;
};

extern const struct perf_schema perfdb_schemas[PERFDB_SCHEMAS];

struct perf_key {
	const struct perf_schema *schema;
	struct bytes values[PERFDB_MAX_COLUMNS];
	int64_t numbers[PERFDB_MAX_COLUMNS];
};

/* False if the key is not in the one form above. */
bool perfdb_parse_key(struct bytes text, struct perf_key *key);

/* What is wrong with a record, or NULL. */
const char *perfdb_fault(const struct record *record, struct perf_key *key);
