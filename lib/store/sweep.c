#include "store/sweep.h"

#include <time.h>

#include "store/cursor.h"
#include "store/temporary.h"

struct sweep {
	const struct maintenance *maintenance;
	struct sweep_result *result;
};

static int remove_temporaries(const struct sweep *sweep, const struct dir *dir, const struct names *names,
			      bool only_stale, struct error *err)
{
	array_for_each(name, names) {
		struct stat status;

		if (temporary_kind_of(*name) == TEMPORARY_NONE ||
		    fstatat(dir->fd, *name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    (only_stale && status.st_mtime > time(NULL) - SWEEP_STALE_SECONDS))
			continue;

		const bool directory = S_ISDIR(status.st_mode);
		const enum removal_outcome removed =
			maintenance_remove(sweep->maintenance, dir, *name, directory ? AT_REMOVEDIR : 0, err);
		if (removed == REMOVAL_FAILED)
			return -1;
		sweep->result->temporaries += removed == REMOVAL_DONE;
		sweep->result->bytes += removed == REMOVAL_DONE && !directory ? (uint64_t)status.st_size : 0;
	}
	return 0;
}

int sweep_listed(const struct dir *dir, const struct names *names, const struct maintenance *maintenance,
		 struct sweep_result *result, struct error *err)
{
	return remove_temporaries(&(struct sweep){ maintenance, result }, dir, names, true, err);
}

static int sweep_directory(void *sweep, const struct dir *dir, const struct names *names, const struct shelf *shelf,
			   struct error *err)
{
	(void)shelf;
	return remove_temporaries(sweep, dir, names, true, err);
}

int sweep_store(const struct store *store, const char *name, const struct maintenance *maintenance,
		struct sweep_result *result, struct error *err)
{
	struct sweep sweep = { maintenance, result };
	const struct layout_visitor visitor = { .directory = sweep_directory, .list_shelves = true, .context = &sweep };

	return layout_walk(store, name, &visitor, err);
}

static int remove_segment(const struct sweep *sweep, const struct dir *dir, const char *name, const struct shelf *shelf,
			  struct error *err)
{
	cleanup_cursor struct cursor *cursor = cursor_open(dir, name, shelf, err);

	if (!cursor)
		return err->code == ENOENT || err->code == ESTALE || err->code == EINVAL ? 0 : -1;
	if (cursor->state == SEGMENT_NEWER) {
		maintenance_fault(sweep->maintenance, cursor_describe(cursor).text);
		return 0;
	}
	const uint64_t size = (uint64_t)cursor->status.st_size;
	/* NFS keeps an open file under another name, and the shelf would not be empty. */
	cursor_free(&cursor);

	const enum removal_outcome removed = maintenance_remove(sweep->maintenance, dir, name, 0, err);
	if (removed == REMOVAL_DONE) {
		sweep->result->segments++;
		sweep->result->bytes += size;
	}
	maintenance_progress(sweep->maintenance, size);
	return removed == REMOVAL_FAILED ? -1 : 0;
}

int sweep_empty_directories(const struct store *store, const struct shelf *shelf, struct error *err)
{
	const struct maintenance quietly = { 0 };
	struct shelf_path path;
	enum removal_outcome removed = layout_spell(shelf, &path, err) < 0 ? REMOVAL_FAILED : REMOVAL_DONE;

	/* The format's own directory stays, as its mode says who may read the store. */
	for (size_t depth = SHELF_DEPTH - 1; depth && removed == REMOVAL_DONE; depth--) {
		cleanup_dir struct dir parent = DIR_CLOSED;

		if (layout_open_part(store, &path, depth, &parent, err) < 0)
			return err->code == ENOENT ? 0 : -1;
		removed = maintenance_remove(&quietly, &parent, path.parts[depth], AT_REMOVEDIR, err);
	}
	return removed == REMOVAL_FAILED ? -1 : 0;
}

int sweep_shelf(const struct store *store, const struct shelf *shelf, const struct maintenance *maintenance,
		struct sweep_result *result, struct error *err)
{
	const struct sweep sweep = { maintenance, result };
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;

	if (layout_open_shelf(store, shelf, &dir, err) < 0 || dir_list(&dir, &names, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	array_for_each(name, &names)
		if (segment_is_name(*name) && remove_segment(&sweep, &dir, *name, shelf, err) < 0)
			return -1;
	if (remove_temporaries(&sweep, &dir, &names, false, err) < 0)
		return -1;
	return maintenance->dry_run ? 0 : sweep_empty_directories(store, shelf, err);
}
