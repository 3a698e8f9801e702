#include "miopen/perfdb.h"

#include <stdio.h>

#include "miopen/textdb.h"
#include "util/cleanup.h"

/* clang-format off */
static const struct perf_column convolution[] = {
	{ "layout", false }, { "data_type", false }, { "direction", false },
	{ "spatial_dim", true }, { "in_channels", true }, { "in_h", true }, { "in_w", true }, { "in_d", true },
	{ "fil_h", true }, { "fil_w", true }, { "fil_d", true }, { "out_channels", true }, { "batchsize", true },
	{ "pad_h", true }, { "pad_w", true }, { "pad_d", true },
	{ "conv_stride_h", true }, { "conv_stride_w", true }, { "conv_stride_d", true },
	{ "dilation_h", true }, { "dilation_w", true }, { "dilation_d", true },
	{ "bias", true }, { "group_count", true },
	{ "solver", false }, { "arch", false }, { "num_cu", true },
};

static const struct perf_column batch_norm[] = {
	{ "layout", false }, { "direction", false }, { "data_type", false }, { "mode", false },
	{ "spatial_dim", true }, { "batchsize", true }, { "in_channels", true },
	{ "in_h", true }, { "in_w", true }, { "in_d", true },
	{ "resultsave", true }, { "resultrunning", true }, { "useSaved", true },
	{ "solver", false },
};
/* clang-format on */

_Static_assert(COUNT_OF(convolution) == PERFDB_MAX_COLUMNS, "a key must have room for every column");

const struct perf_schema perfdb_schemas[PERFDB_SCHEMAS] = {
	{ .columns = convolution, .count = 25, .config_count = 24 }, /* 1.1.0 */
	{ .columns = convolution, .count = 27, .config_count = 24 }, /* 1.0.0, where one file serves all GPUs */
	{ .columns = batch_norm, .count = 14, .config_count = 13 },
};

static bool parse_number(struct bytes text, int64_t *number)
{
	char digits[24] = "", again[24];

	if (!text.size || text.size >= sizeof digits)
		return false;
	memcpy(digits, text.data, text.size);
	*number = strtoll(digits, NULL, 10);
	snprintf(again, sizeof again, "%lld", (long long)*number);
	return bytes_equal(bytes_of(again), text);
}

static bool parse_as(const struct perf_schema *schema, struct bytes text, struct perf_key *key)
{
	key->schema = schema;
	for (size_t i = 0; i < schema->count; i++) {
		const struct perf_column *column = &schema->columns[i];
		struct bytes name, *value = &key->values[i];

		if (textdb_cut(&text, '\0', value) != (i + 1 < schema->count) || !textdb_cut(value, '=', &name) ||
		    !bytes_equal(name, bytes_of(column->name)))
			return false;
		if (column->is_number ? !parse_number(*value, &key->numbers[i]) : !textdb_is_plain(*value, ""))
			return false;
	}
	return key->values[schema->config_count].size;
}

bool perfdb_parse_key(struct bytes text, struct perf_key *key)
{
	for (size_t i = 0; i < PERFDB_SCHEMAS; i++)
		if (parse_as(&perfdb_schemas[i], text, key))
			return true;
	return false;
}

const char *perfdb_fault(const struct record *record, struct perf_key *key)
{
	if (record->key.size > RECORD_MAX_KEY)
		return "its key is too long";
	if (record->value.size > RECORD_MAX_LINE)
		return "it is too long";
	if (!perfdb_parse_key(record->key, key))
		return "its key is malformed";
	return textdb_is_plain(record->value, "") ? NULL : "its parameters are malformed";
}
