#include "miopen/record.h"

#include <errno.h>
#include <math.h>
#include <xxhash.h>

#include "miopen/finddb.h"
#include "miopen/kernel.h"
#include "miopen/perfdb.h"
#include "util/text.h"

/* A new best solver counts once the old one takes this many times as long. */
#define CLEAR_WIN 1.1

int record_check(enum file_kind kind, const struct record *record, struct error *err)
{
	const char *fault = "it is of no known kind";
	struct kernel kernel;
	struct perf_key key;

	if (kind == FILE_KERNELS && !(fault = kernel_from_record(record, &kernel)))
		return kernel_verify(&kernel, err);
	if (kind == FILE_FIND)
		fault = finddb_fault(record->key, record->value);
	else if (kind == FILE_PERF_TEXT)
		fault = textdb_perf_fault(record->key, record->value);
	else if (kind == FILE_PERF_SQL)
		fault = perfdb_fault(record, &key);
	return fault ? error_set(err, EBADMSG, "%s", fault) : 0;
}

static uint64_t hash(struct bytes bytes)
{
	return XXH64(bytes.data, bytes.size, 0);
}

/* The order of items means nothing, so names break a tie. NULL if no time was measured. */
static const struct find_item *fastest(const struct find_item *items, size_t count)
{
	const struct find_item *best = NULL;

	for (const struct find_item *item = items; item < items + count; item++)
		if (item->time < (best ? best->time : INFINITY) ||
		    (best && item->time == best->time && bytes_compare(item->solver, best->solver) < 0))
			best = item;
	return best;
}

static struct record_summary summarize_items(const struct find_item *items, size_t count)
{
	const struct find_item *best = fastest(items, count);
	struct record_summary summary = { .best = best ? hash(best->solver) : 0 };

	for (size_t i = 0; i < count; i++)
		summary.content += hash(items[i].solver);
	return summary;
}

struct record_summary record_summarize(enum file_kind kind, const struct record *record)
{
	struct find_item items[TEXTDB_MAX_ITEMS];

	if (kind == FILE_FIND)
		return summarize_items(items, finddb_items(record->value, items));
	return (struct record_summary){ .content = kind == FILE_KERNELS ? 0 : hash(record->value) };
}

bool record_changed(enum file_kind kind, const struct record *record, struct record_summary before)
{
	struct find_item items[TEXTDB_MAX_ITEMS];
	double old_best = INFINITY;

	if (kind != FILE_FIND)
		return kind != FILE_KERNELS && hash(record->value) != before.content;
	const size_t count = finddb_items(record->value, items);
	if (summarize_items(items, count).content != before.content)
		return true;
	for (size_t i = 0; i < count; i++)
		if (hash(items[i].solver) == before.best && items[i].time < old_best)
			old_best = items[i].time;
	const struct find_item *best = fastest(items, count);
	return best && best->time * CLEAR_WIN < old_best;
}

double record_best_time(struct bytes value)
{
	struct find_item items[TEXTDB_MAX_ITEMS];
	const struct find_item *best = fastest(items, finddb_items(value, items));

	return best ? best->time : INFINITY;
}

static void append_word(char *text, size_t size, const char *separator, struct bytes word)
{
	while (word.size && word.data[0] == ' ')
		word = (struct bytes){ word.data + 1, word.size - 1 };
	if (word.size)
		text_append(text, size, "%s%.*s", text[0] ? separator : "", (int)(word.size < size ? word.size : size),
			    (const char *)word.data);
}

/* As a text perf file spells the same problem: the numbers, then the words, joined by "x". */
static void describe_perf_key(const struct perf_key *key, char *text, size_t size)
{
	const struct perf_schema *schema = key->schema;

	for (int numbers = 1; numbers >= 0; numbers--)
		for (size_t i = 0; i < schema->config_count; i++)
			if (schema->columns[i].is_number == numbers)
				append_word(text, size, "x", key->values[i]);
	for (size_t i = schema->config_count; i < schema->count; i++)
		append_word(text, size, " ", key->values[i]);
}

void record_describe(enum file_kind kind, struct bytes key, char *text, size_t size)
{
	struct perf_key perf_key;
	struct bytes word;

	if (!size)
		return;
	text[0] = '\0';
	if (kind == FILE_PERF_SQL && perfdb_parse_key(key, &perf_key)) {
		describe_perf_key(&perf_key, text, size);
	} else {
		while (key.size) {
			textdb_cut(&key, '\0', &word);
			append_word(text, size, " ", word);
		}
	}
	text_make_printable(text);
}
