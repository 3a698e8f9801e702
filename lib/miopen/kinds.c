#include "miopen/kinds.h"

#include <xxhash.h>

#include "miopen/finddb.h"
#include "miopen/kernel.h"
#include "miopen/perfdb.h"
#include "miopen/reading.h"
#include "miopen/writer_format.h"
#include "util/text.h"

static int verdict(const char *fault, struct error *err)
{
	return fault ? error_set(err, EBADMSG, "%s", fault) : 0;
}

static int check_unknown(const struct record *record, struct error *err)
{
	(void)record;
	return verdict("it is of no known kind", err);
}

static int check_kernel(const struct record *record, struct error *err)
{
	struct kernel kernel;

	return verdict(kernel_from_record(record, &kernel), err) < 0 ? -1 : kernel_verify(&kernel, err);
}

static int check_find(const struct record *record, struct error *err)
{
	return verdict(finddb_fault(record->key, record->value), err);
}

static int check_perf_text(const struct record *record, struct error *err)
{
	return verdict(textdb_perf_fault(record->key, record->value), err);
}

static int check_perf_sql(const struct record *record, struct error *err)
{
	struct perf_key key;

	return verdict(perfdb_fault(record, &key), err);
}

static struct record_summary summarize_nothing(const struct record *record)
{
	(void)record;
	return (struct record_summary){ .content = 0 };
}

static bool never_changed(const struct record *record, struct record_summary before)
{
	(void)record, (void)before;
	return false;
}

static struct record_summary summarize_bytes(const struct record *record)
{
	return (struct record_summary){ .content = XXH64(record->value.data, record->value.size, 0) };
}

static bool bytes_changed(const struct record *record, struct record_summary before)
{
	return summarize_bytes(record).content != before.content;
}

static void append_word(char *text, size_t size, const char *separator, struct bytes word)
{
	while (word.size && word.data[0] == ' ')
		word = (struct bytes){ word.data + 1, word.size - 1 };
	if (word.size)
		text_append(text, size, "%s%.*s", text[0] ? separator : "", (int)(word.size < size ? word.size : size),
			    (const char *)word.data);
}

static void describe_words(struct bytes key, char *text, size_t size)
{
	for (struct bytes word; key.size; append_word(text, size, " ", word))
		textdb_cut(&key, '\0', &word);
}

/* As a text perf file spells the same problem: the numbers, then the words, joined by "x". */
static void describe_columns(struct bytes key, char *text, size_t size)
{
	struct perf_key parsed;

	if (!perfdb_parse_key(key, &parsed)) {
		describe_words(key, text, size);
		return;
	}
	const struct perf_schema *schema = parsed.schema;

	for (int numbers = 1; numbers >= 0; numbers--)
		for (size_t i = 0; i < schema->config_count; i++)
			if (schema->columns[i].is_number == numbers)
				append_word(text, size, "x", parsed.values[i]);
	for (size_t i = schema->config_count; i < schema->count; i++)
		append_word(text, size, " ", parsed.values[i]);
}

static struct bytes single_key(struct bytes key, struct buffer *storage)
{
	return kernel_other_key(key, storage) == KERNEL_DOUBLED ? buffer_bytes(storage) : key;
}

static const struct kind kinds[FILE_KINDS] = {
	[FILE_UNKNOWN] = {
		.noun = "record",
		.word = "record",
		.check = check_unknown,
		.summarize = summarize_bytes,
		.changed = bytes_changed,
		.describe = describe_words,
	},
	[FILE_KERNELS] = {
		.endings = { { ".ukdb", "", ".kdb" } },
		.noun = "kernel",
		.word = "kernel",
		.counter = offsetof(struct counts, kernels),
		.is_sqlite = true,
		.holds_kernels = true,
		.read = reader_kernels,
		.format = &writer_kernels,
		.check = check_kernel,
		.summarize = summarize_nothing,
		.changed = never_changed,
		.describe = describe_words,
		.stored_key = single_key,
	},
	[FILE_FIND] = {
		.endings = { { ".fusion.ufdb.txt", ".fusion", ".fdb.txt" }, { ".ufdb.txt", "", ".fdb.txt" } },
		.names_back_end = true,
		.noun = "find record",
		.word = "find",
		.counter = offsetof(struct counts, find_records),
		.has_switches = true,
		.read = reader_find_text,
		.format = &writer_find_text,
		.check = check_find,
		.summarize = finddb_summarize,
		.changed = finddb_changed,
		.describe = describe_words,
		.best_time = finddb_best_time,
	},
	[FILE_PERF_TEXT] = {
		.endings = { { ".udb.txt", "", ".db.txt" },
			     { ".cd.updb.txt", ".cd", ".pdb.txt" },
			     { ".updb.txt", ".cd", ".pdb.txt" } },
		.noun = "perf record",
		.word = "perf",
		.counter = offsetof(struct counts, perf_records),
		.has_solver_keys = true,
		.is_tuning = true,
		.read = reader_perf_text,
		.format = &writer_perf_text,
		.check = check_perf_text,
		.summarize = summarize_bytes,
		.changed = bytes_changed,
		.describe = describe_words,
	},
	[FILE_PERF_SQL] = {
		.endings = { { ".udb", "", ".db" } },
		.noun = "perf record",
		.word = "perf",
		.counter = offsetof(struct counts, perf_records),
		.is_sqlite = true,
		.is_tuning = true,
		.read = reader_perf,
		.format = &writer_perf,
		.check = check_perf_sql,
		.summarize = summarize_bytes,
		.changed = bytes_changed,
		.describe = describe_columns,
	},
};

const struct kind *kind_traits(enum file_kind kind)
{
	return &kinds[(unsigned)kind < FILE_KINDS ? kind : FILE_UNKNOWN];
}

int record_check(enum file_kind kind, const struct record *record, struct error *err)
{
	return kind_traits(kind)->check(record, err);
}

struct record_summary record_summarize(enum file_kind kind, const struct record *record)
{
	return kind_traits(kind)->summarize(record);
}

bool record_changed(enum file_kind kind, const struct record *record, struct record_summary before)
{
	return kind_traits(kind)->changed(record, before);
}

void record_describe(enum file_kind kind, struct bytes key, char *text, size_t size)
{
	if (!size)
		return;
	text[0] = '\0';
	kind_traits(kind)->describe(key, text, size);
	text_make_printable(text);
}

struct bytes record_stored_key(enum file_kind kind, struct bytes key, struct buffer *storage)
{
	return kind_traits(kind)->stored_key ? kind_traits(kind)->stored_key(key, storage) : key;
}

void counts_add(struct counts *counts, enum file_kind kind, uint64_t entries)
{
	*(uint64_t *)((char *)counts + kind_traits(kind)->counter) += entries;
}

void counts_merge(struct counts *counts, const struct counts *more)
{
	counts->kernels += more->kernels;
	counts->find_records += more->find_records;
	counts->perf_records += more->perf_records;
}

uint64_t counts_total(const struct counts *counts)
{
	return counts->kernels + counts->find_records + counts->perf_records;
}
