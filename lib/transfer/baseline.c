#include "transfer/baseline.h"

enum {
	MOST_ITEMS = 4 << 20
};

int baseline_add(struct baseline *baseline, const struct baseline_item *item, struct error *err)
{
	if (baseline->count < MOST_ITEMS && array_push(baseline, *item))
		return 0;
	return error_errno(err, ENOMEM, "cannot keep track of %zu entries", baseline->count + 1);
}

void baseline_sort(struct baseline *baseline)
{
	struct baseline_item *items = baseline->items;
	size_t kept = 0;

	if (baseline->sorted == baseline->count)
		return;
	qsort(items, baseline->count, sizeof *items, entry_compare_digests);
	for (size_t i = 0; i < baseline->count; i++) {
		if (!kept || entry_compare_digests(&items[kept - 1], &items[i]) != 0)
			items[kept++] = items[i];
		else if (items[i].generation != items[kept - 1].generation
				 ? items[i].generation > items[kept - 1].generation
				 : items[i].state > items[kept - 1].state)
			items[kept - 1] = items[i];
	}
	baseline->sorted = baseline->count = kept;
}

const struct baseline_item *baseline_find(const struct baseline *baseline, struct digest digest)
{
	if (!baseline->sorted)
		return NULL;
	return bsearch(&digest, baseline->items, baseline->sorted, sizeof *baseline->items, entry_compare_digests);
}

int baseline_write(struct baseline *baseline, const struct dir *dir, const char *name, struct error *err)
{
	baseline_sort(baseline);
	return fs_replace(dir, name, baseline->items, baseline->count * sizeof *baseline->items, err);
}

int baseline_read(struct baseline *baseline, const struct dir *dir, const char *name, struct error *err)
{
	cleanup_close int fd = fs_open_regular(dir->fd, name, O_RDONLY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_at(err, errno, "cannot read", dir, name);

	const size_t count = (size_t)status.st_size / sizeof *baseline->items, size = count * sizeof *baseline->items;
	if (count > MOST_ITEMS)
		return error_at(err, EFBIG, "cannot read", dir, name);
	baseline->items = malloc(size + 1);
	errno = EIO;
	if (!baseline->items || fs_read_at(fd, baseline->items, size, 0) != (ssize_t)size)
		return error_at(err, errno, "cannot read", dir, name);
	baseline->sorted = baseline->count = baseline->capacity = count;
	return 0;
}

void baseline_free(struct baseline *baseline)
{
	free(baseline->items);
	*baseline = (struct baseline){ 0 };
}
