/* Adding records to a find or perf file in any state. An input is the records as such a file, a form feed, and the file
 * that gets them. No sound record of that may be lost, and one that is said to be written must be there. */
#include "miopen/textdb.h"
#include "miopen/textmerge.h"
#include "support/cachefile.h"

static int keep(void *records, const struct record *record, struct error *err)
{
	(void)err;
	require(additions_add(records, record));
	return 0;
}

static void read_text(enum file_kind kind, struct bytes text, struct additions *records)
{
	cleanup_close int fd = fuzz_file(text);
	const struct reader_source source = { .kind = kind, .path = "text", .fd = fd };
	struct error err;

	require(!reader_visit(&source, &(struct reader_visitor){ .record = keep, .context = records }, NULL, &err));
}

static const struct addition *find(const struct additions *records, struct bytes key)
{
	array_for_each(item, records)
		if (bytes_equal(item->record.key, key))
			return item;
	return NULL;
}

static bool holds(const struct additions *records, const struct record *record)
{
	const struct addition *found = find(records, record->key);

	return found && bytes_equal(found->record.value, record->value);
}

/* Our reader goes past a line that is all damage to a later one with its key. MIOpen does not. */
static bool has_several_lines(struct bytes text, struct bytes record_key)
{
	struct bytes wanted, line, key;
	int count = 0;

	textdb_cut(&record_key, '\0', &wanted);
	while (text.size) {
		textdb_cut(&text, '\n', &line);
		textdb_cut(&line, '=', &key);
		count += line.size && bytes_equal(key, wanted);
	}
	return count > 1;
}

static void merge(enum file_kind kind, struct bytes added, struct bytes text)
{
	cleanup(additions_free) struct additions additions = { 0 }, before = { 0 }, after = { 0 };
	cleanup(buffer_free) struct buffer merged = { 0 }, again = { 0 };

	read_text(kind, added, &additions);
	read_text(kind, text, &before);
	array_for_each(item, &additions)
		item->replaces = item->record.value.size % 2;
	require(!textmerge(kind, text, &additions, &merged));
	/* It would be taken for UTF-16. */
	if (merged.size && merged.data[0] == 0xff)
		return;
	read_text(kind, buffer_bytes(&merged), &after);
	array_for_each(item, &additions)
		require(!item->is_written || holds(&after, &item->record));
	array_for_each(item, &before) {
		const struct addition *rival = find(&additions, item->record.key);

		require(holds(&after, &item->record) || (rival && rival->replaces && rival->is_written) ||
			has_several_lines(text, item->record.key));
	}
	/* Callers go on until nothing is lacking. */
	require(!textmerge(kind, buffer_bytes(&merged), &additions, &again));
	require(bytes_equal(buffer_bytes(&again), buffer_bytes(&merged)));
	array_for_each(item, &additions)
		require(!item->is_written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes text = { data, size }, added;

	textdb_cut(&text, '\f', &added);
	merge(FILE_FIND, added, text);
	merge(FILE_PERF_TEXT, added, text);
	return 0;
}
