#include "store/last_size.h"

#include <inttypes.h>

#include "store/meta.h"

#define LAST_SIZE_FILE "size"

enum {
	/* A name that is left out seems to have no kernels, which makes its saver measure. */
	MOST_NAMES = 1024
};

static struct name_size spell(const char *name)
{
	struct name_size spelt = { .bytes = 0 };

	text_copy(spelt.name, sizeof spelt.name, name);
	text_make_printable(spelt.name);
	return spelt;
}

bool shelf_is_evictable(const struct shelf *shelf, const char *name)
{
	return files_traits(shelf->file)->holds_kernels &&
	       (!strcmp(shelf->name, COMMON_NAME) || !strcmp(shelf->name, name));
}

int last_size_read(struct last_size *last_size, const struct dir *meta, const char *name, struct error *err)
{
	cleanup(names_free) struct names lines = { 0 };
	uint64_t numbers[4];
	char *fields[4];
	bool damaged;

	*last_size = (struct last_size){ .known = false };
	if (meta_read(meta, LAST_SIZE_FILE, &lines, &damaged, err) < 0)
		return err->code == ENOENT || err->code == ESTALE || err->code == EACCES ? 0 : -1;
	if (!lines.count || !meta_split(lines.items[0], fields, 4, numbers, 4))
		return 0;
	*last_size = (struct last_size){ .known = true,
					 .time = damaged || numbers[0] > INT64_MAX ? 0 : (int64_t)numbers[0],
					 .max_store = numbers[1],
					 .bytes = numbers[2],
					 .unfinished = numbers[3] };
	for (size_t i = 1; i < lines.count; i++)
		if (meta_split(lines.items[i], fields, 2, numbers, 1) &&
		    numbers[0] <= last_size->bytes - last_size->evictable &&
		    (!strcmp(fields[1], COMMON_NAME) || !strcmp(fields[1], spell(name).name)))
			last_size->evictable += numbers[0];
	return 0;
}

struct measuring {
	struct measurement *found;
	const char *name;
	struct lease *lease;
};

static int add_kernels(const struct measuring *measuring, const struct shelf *shelf, uint64_t bytes)
{
	struct measurement *found = measuring->found;
	const bool evictable = shelf_is_evictable(shelf, measuring->name);
	/* The shelves of a name come together. */
	struct name_size *size = found->kernels.count ? &found->kernels.items[found->kernels.count - 1] : NULL;

	if (!size || strcmp(size->name, spell(shelf->name).name) != 0) {
		if (!evictable && found->kernels.count >= MOST_NAMES)
			return 0;
		if (!(size = array_push(&found->kernels, spell(shelf->name))))
			return -1;
	}
	size->bytes += bytes;
	if (!evictable)
		return 0;

	if (!array_push(&found->evictable, *shelf))
		return -1;
	found->evictable_bytes += bytes;
	return 0;
}

static int measure_shelf(void *context, const struct dir *dir, const struct names *names, const struct shelf *shelf,
			 struct error *err)
{
	const struct measuring *measuring = context;
	bool trusted = true;
	uint64_t bytes = 0;

	array_for_each(name, names) {
		struct stat status;
		const enum lookup found = shelf ? layout_stat_segment(dir, *name, &status, err) : LOOKUP_NONE;

		lease_renew(measuring->lease);
		if (found == LOOKUP_FAILED)
			return -1;
		bytes += found == LOOKUP_FOUND ? (uint64_t)status.st_size : 0;
		trusted &= found == LOOKUP_NONE || !(status.st_mode & S_IWOTH);
	}
	measuring->found->bytes += bytes;
	if (!shelf || !bytes || !trusted || !files_traits(shelf->file)->holds_kernels ||
	    (faccessat(dir->fd, ".", W_OK, 0) < 0 && errno == EACCES))
		return 0;
	return add_kernels(measuring, shelf, bytes) < 0 ? error_at(err, ENOMEM, "cannot list", dir, NULL) : 0;
}

int measurement_take(struct measurement *found, const struct store *store, const char *name, struct lease *lease,
		     struct error *err)
{
	struct measuring measuring = { .found = found, .name = name, .lease = lease };
	const struct layout_visitor visitor = { .directory = measure_shelf,
						.list_shelves = true,
						.context = &measuring };

	measurement_free(found);
	return layout_walk(store, NULL, &visitor, err);
}

void measurement_free(struct measurement *found)
{
	free(found->evictable.items);
	free(found->kernels.items);
	*found = (struct measurement){ 0 };
}

int last_size_write(const struct last_size *last_size, const struct measurement *found, const struct store *store,
		    const struct dir *meta, struct error *err)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;

	if (meta_add_line(&content, err, "%" PRId64 "\t%" PRIu64 "\t%" PRIu64 "\t%d", last_size->time,
			  last_size->max_store, found->bytes, last_size->unfinished) < 0)
		return -1;
	array_for_each(size, &found->kernels)
		if (meta_add_line(&content, err, "%" PRIu64 "\t%s", size->bytes, size->name) < 0)
			return -1;
	return meta_write(&file, store, meta, &content, err) < 0 ? -1 : temporary_rename(&file, LAST_SIZE_FILE, err);
}
