#include "store/spool.h"

#include <fcntl.h>

#include "store/merge.h"

/* Entries gather in memory up to this size, and then go to a scratch file as one sorted run. */
enum {
	RUN_SIZE = 8 << 20
};

struct spool {
	struct merge runs;
	struct build build;
	uint8_t *arena;
	size_t used;
	ARRAY(struct entry) entries;
	int sorted_fd; /* once it is being read */
};

struct spool *spool_open(const struct dir *scratch, const struct build *build, const char *file, struct error *err)
{
	cleanup_builder struct builder trial = { 0 };
	const struct shelf shelf = shelf_of("", file, build->id);

	if (builder_open(&trial, -1, scratch->path, build, file, err) < 0)
		return NULL;
	struct spool *spool = calloc(1, sizeof *spool);
	if (!spool || !(spool->arena = malloc(RUN_SIZE))) {
		error_errno(err, ENOMEM, "cannot gather the entries of %s", file);
		free(spool);
		return NULL;
	}
	merge_init(&spool->runs, &shelf, scratch);
	spool->build = *build;
	spool->sorted_fd = -1;
	return spool;
}

static int open_builder(const struct spool *spool, struct builder *builder, int fd, struct error *err)
{
	return builder_open(builder, fd, spool->runs.scratch->path, &spool->build, spool->runs.shelf.file, err);
}

static int compare_greatest_first(const void *a, const void *b, void *kind)
{
	const int order = entry_compare(a, b);

	return order ? order : entry_rank(*(const enum file_kind *)kind, b, a);
}

static int write_sorted(struct spool *spool, struct entry *entries, size_t count, int fd, struct error *err)
{
	cleanup_builder struct builder builder = { 0 };

	if (open_builder(spool, &builder, fd, err) < 0)
		return -1;
	if (count)
		qsort_r(entries, count, sizeof *entries, compare_greatest_first, &spool->runs.kind);
	for (size_t i = 0; i < count; i++)
		if ((!i || entry_compare(&entries[i - 1], &entries[i])) && builder_add(&builder, &entries[i], err) < 0)
			return -1;
	return builder_finish(&builder, NULL, err);
}

static int add_run(struct spool *spool, struct entry *entries, size_t count, struct error *err)
{
	cleanup_close int fd = fs_open_scratch(spool->runs.scratch, err);

	if (fd < 0 || write_sorted(spool, entries, count, fd, err) < 0)
		return -1;
	return merge_add_scratch(&spool->runs, &fd, err);
}

static int spill(struct spool *spool, struct error *err)
{
	if (add_run(spool, spool->entries.items, spool->entries.count, err) < 0)
		return -1;
	spool->entries.count = spool->used = 0;
	return 0;
}

static struct bytes keep(struct spool *spool, struct bytes bytes)
{
	uint8_t *copy = spool->arena + spool->used;

	if (bytes.size)
		memcpy(copy, bytes.data, bytes.size);
	spool->used += bytes.size;
	return (struct bytes){ copy, bytes.size };
}

int spool_add(struct spool *spool, const struct entry *entry, struct error *err)
{
	if (builder_check(entry, err) < 0)
		return -1;

	const size_t size = entry->record.key.size + entry->switches.size + entry->record.value.size;
	struct entry copy = *entry;
	if (size > RUN_SIZE)
		return add_run(spool, &copy, 1, err);
	if (spool->used + spool->entries.count * sizeof copy + size > RUN_SIZE && spill(spool, err) < 0)
		return -1;
	if (!array_add(&spool->entries))
		return error_errno(err, ENOMEM, "cannot gather the entries of %s", spool->runs.shelf.file);
	copy.record.key = keep(spool, entry->record.key);
	copy.switches = keep(spool, entry->switches);
	copy.record.value = keep(spool, entry->record.value);
	spool->entries.items[spool->entries.count - 1] = copy;
	return 0;
}

int spool_finish(struct spool *spool, int fd, struct error *err)
{
	cleanup_builder struct builder builder = { 0 };

	if (!spool->runs.count)
		return write_sorted(spool, spool->entries.items, spool->entries.count, fd, err);
	if (spill(spool, err) < 0 || open_builder(spool, &builder, fd, err) < 0 ||
	    merge_into(&spool->runs, &builder, err) < 0)
		return -1;
	return builder_finish(&builder, NULL, err);
}

int spool_save(struct spool *spool, const struct dir *dir, const char *name, struct error *err)
{
	const struct dir *scratch = spool->runs.scratch;
	const struct random_name temporary = fs_random_name();
	cleanup_close int fd = fs_open_regular(scratch->fd, temporary.text, O_RDWR | O_CREAT | O_EXCL);
	int result = fd < 0 ? error_at(err, errno, "cannot create", scratch, name) : spool_finish(spool, fd, err);

	if (result == 0 && renameat(scratch->fd, temporary.text, dir->fd, name) < 0)
		result = error_at(err, errno, "cannot create", dir, name);
	if (result < 0)
		unlinkat(scratch->fd, temporary.text, 0);
	return result;
}

struct cursor *spool_read(struct spool *spool, struct error *err)
{
	if (spool->arena) {
		spool->sorted_fd = fs_open_scratch(spool->runs.scratch, err);
		if (spool->sorted_fd < 0 || spool_finish(spool, spool->sorted_fd, err) < 0)
			return NULL;
		free(spool->arena);
		spool->arena = NULL;
	}
	return cursor_open_fd(spool->sorted_fd, spool->runs.scratch->path, NULL, err);
}

void spool_free(struct spool **spool)
{
	if (!*spool)
		return;
	close_fd(&(*spool)->sorted_fd);
	merge_free(&(*spool)->runs);
	free((*spool)->entries.items);
	free((*spool)->arena);
	free(*spool);
	*spool = NULL;
}
