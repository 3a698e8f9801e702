#include "cachefile.h"

#include <sys/syscall.h>

#include "miopen/kernel.h"
#include "miopen/kinds.h"
#include "miopen/writer.h"
#include "util/text.h"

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

static void remove_dir(void)
{
	fs_remove_tree(AT_FDCWD, fuzz_dir()->path);
}

const struct dir *fuzz_dir(void)
{
	static struct dir dir = { .fd = -1 };
	char path[PATH_MAX];
	struct error err;

	if (dir.fd < 0) {
		text_format(path, sizeof path, "%s/fuzz.XXXXXX", getenv("TMPDIR") ?: "/tmp");
		require(mkdtemp(path) && !dir_open(&dir, path, &err) && !atexit(remove_dir));
	}
	return &dir;
}

int fuzz_named_file(const char *name, struct bytes content)
{
	unlinkat(fuzz_dir()->fd, name, 0);
	const int fd = fs_open_regular(fuzz_dir()->fd, name, O_RDWR | O_CREAT | O_EXCL);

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
	array_sort(records, compare_records);
}

static void release(struct gathered *records)
{
	array_for_each(record, records)
		free((void *)record->key.data);
	free(records->items);
}

static const struct record *find(const struct gathered *records, struct bytes key)
{
	return records->count ? bsearch(&(struct record){ .key = key }, records->items, records->count,
					sizeof *records->items, compare_records)
			      : NULL;
}

static bool has_value(const struct record *record, struct bytes value)
{
	return record && bytes_equal(record->value, value);
}

void fuzz_round_trip(struct reader_source source)
{
	cleanup(release) struct gathered first = { 0 }, second = { 0 };
	cleanup(buffer_free) struct buffer other = { 0 };
	cleanup_close int fd = fuzz_named_file("output", (struct bytes){ 0 });
	struct error err;

	source.dir = source.scratch = fuzz_dir();
	gather(&source, &first);

	cleanup(writer_free) struct writer *writer = writer_open(fd, source.kind, source.scratch, &err);
	require(writer);
	array_for_each(record, &first) {
		require(!record_check(source.kind, record, &err) || source.kind == FILE_KERNELS);
		require(!writer_add(writer, record, &err));
	}
	require(!writer_finish(writer, &err));

	gather(&(struct reader_source){ .kind = source.kind, .dir = source.dir, .path = "output", .fd = fd }, &second);
	require(!second.damaged);
	array_for_each(record, &first)
		require(find(&second, record->key));
	array_for_each(record, &second)
		require(has_value(find(&first, record->key), record->value) ||
			(source.kind == FILE_KERNELS && kernel_other_key(record->key, &other) != KERNEL_UNIQUE &&
			 has_value(find(&first, buffer_bytes(&other)), record->value)));
}
