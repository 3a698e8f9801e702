#include "cachefile.h"

#include <sys/syscall.h>

#include "miopen/writer.h"

struct gathered {
	struct record *items;
	size_t count, capacity;
	bool damaged;
};

void fuzz_broken(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: false: %s\n", file, line, condition);
	abort();
}

int fuzz_file(struct bytes content)
{
	const int fd = (int)syscall(SYS_memfd_create, "fuzz", 0);

	require(fd >= 0 && !fs_write_at(fd, content.data, content.size, 0));
	return fd;
}

static int keep_record(void *context, const struct record *record, struct error *err)
{
	struct record *copy = array_add((struct gathered *)context);
	struct buffer both = { 0 };

	(void)err;
	require(copy && !buffer_append(&both, record->key.data, record->key.size) &&
		!buffer_append(&both, record->value.data, record->value.size));
	*copy = (struct record){ { both.data, record->key.size },
				 { both.data + record->key.size, record->value.size } };
	return 0;
}

static void note_damage(void *context, const char *text)
{
	require(!strchr(text, '\n'));
	((struct gathered *)context)->damaged = true;
}

static int compare_records(const void *a, const void *b)
{
	return bytes_compare(((const struct record *)a)->key, ((const struct record *)b)->key);
}

static void gather(const struct reader_source *source, struct gathered *records)
{
	struct error err;

	if (reader_visit(source, &(struct reader_visitor){ keep_record, note_damage, records }, NULL, &err) < 0)
		fuzz_broken(err.text, __FILE__, __LINE__);
	if (records->count)
		qsort(records->items, records->count, sizeof *records->items, compare_records);
}

static void release(struct gathered *records)
{
	array_for_each(record, records)
		free((void *)record->key.data);
	free(records->items);
}

void fuzz_round_trip(struct reader_source source)
{
	cleanup(release) struct gathered first = { 0 }, second = { 0 };
	cleanup_dir struct dir scratch = DIR_CLOSED;
	cleanup_close int fd = fuzz_file((struct bytes){ 0 });
	struct error err;

	require(!dir_open(&scratch, getenv("TMPDIR") ?: "/tmp", &err));
	source.path = "input";
	source.scratch = &scratch;
	gather(&source, &first);

	const struct writer_options options = { .kind = source.kind, .scratch = &scratch, .padded = first.count % 2 };
	cleanup(writer_free) struct writer *writer = writer_open(fd, &options, &err);
	require(writer);
	array_for_each(record, &first) {
		require(!record_check(source.kind, record, &err) || source.kind == FILE_KERNELS);
		require(!writer_add(writer, record, &err));
	}
	const uint64_t bound = writer_size(writer);
	require(!writer_finish(writer, &err) && (uint64_t)lseek(fd, 0, SEEK_END) <= bound);

	gather(&(struct reader_source){ source.kind, "output", .fd = fd, .wal_fd = -1, .journal_fd = -1 }, &second);
	require(!second.damaged && second.count == first.count);
	for (size_t i = 0; i < first.count; i++)
		require(!compare_records(&first.items[i], &second.items[i]) &&
			bytes_equal(first.items[i].value, second.items[i].value));
}
