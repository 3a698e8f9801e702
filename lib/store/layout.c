#include "store/layout.h"

#include "store/retry.h"
#include "store/segment.h"
#include "store/temporary.h"
#include "util/text.h"

#define ESCAPED_SLASH "%2F"

struct shelf shelf_of(const char *name, const char *file, const char *build)
{
	struct shelf shelf = { 0 };

	text_copy(shelf.name, sizeof shelf.name, name);
	text_copy(shelf.file, sizeof shelf.file, file);
	text_copy(shelf.build, sizeof shelf.build, build);
	return shelf;
}

static bool is_cache_name(const char *name)
{
	return *name && *name != '.' && strlen(name) < STORE_NAME_SIZE && !strchr(name, '/');
}

static int check_name(const char *name, struct error *err)
{
	if (is_cache_name(name))
		return 0;
	return error_set(err, EINVAL, "\"%s\" cannot name a cache; use 1 to %d bytes, with no \"/\" and no leading dot",
			 name, STORE_NAME_SIZE - 1);
}

/* A known file has one slash at most. */
static void escape_file(const char *file, char *escaped, size_t size)
{
	const char *slash = strchr(file, '/');

	if (slash)
		text_format(escaped, size, "%.*s%s%s", (int)(slash - file), file, ESCAPED_SLASH, slash + 1);
	else
		text_copy(escaped, size, file);
}

static bool unescape_file(const char *escaped, char file[FILE_PATH_SIZE])
{
	const char *slash = strstr(escaped, ESCAPED_SLASH);
	const bool whole = slash ? text_format(file, FILE_PATH_SIZE, "%.*s/%s", (int)(slash - escaped), escaped,
					       slash + strlen(ESCAPED_SLASH))
				 : text_copy(file, FILE_PATH_SIZE, escaped);

	return whole && files_is_cache(file);
}

int layout_spell(const struct shelf *shelf, struct shelf_path *path, struct error *err)
{
	if (check_name(shelf->name, err) < 0)
		return -1;
	if (!files_is_cache(shelf->file))
		return error_set(err, EINVAL, "%s is not one of MIOpen's cache files", shelf->file);
	if (!segment_is_build_id(shelf->build))
		return error_set(err, EINVAL, "\"%s\" is not a build id", shelf->build);
	text_copy(path->parts[0], sizeof path->parts[0], STORE_FORMAT);
	text_copy(path->parts[1], sizeof path->parts[1], shelf->name);
	escape_file(shelf->file, path->parts[2], sizeof path->parts[2]);
	text_copy(path->parts[3], sizeof path->parts[3], shelf->build);
	return 0;
}

static int open_trusted(struct dir *dir, const struct dir *parent, const char *name, struct error *err)
{
	struct stat status;

	if (dir_open_at(dir, parent, name, err) < 0) {
		if (err->code == ENOTDIR || err->code == ELOOP)
			error_set(err, ENOTDIR, "refusing %s: it is a link or a file, not a directory; remove it",
				  dir->path);
		return -1;
	}
	if (fstat(dir->fd, &status) < 0)
		error_at(err, errno, "cannot open", dir, NULL);
	else if (store_check_mode(dir->path, status.st_mode, err) == 0)
		return 0;
	dir_close(dir);
	return -1;
}

static int step_down(const struct store *store, const struct dir *parent, const char *name, bool make, struct dir *dir,
		     struct error *err)
{
	if (open_trusted(dir, parent, name, err) < 0 &&
	    (!make || err->code != ENOENT || store_add_dir(store, parent, name, err) < 0 ||
	     open_trusted(dir, parent, name, err) < 0))
		return -1;
	/* Also if it was there: whoever made it may have been killed before syncing. */
	if (make && store_sync_dir(parent, err) < 0) {
		dir_close(dir);
		return -1;
	}
	return 0;
}

static int descend(const struct store *store, const struct shelf_path *path, size_t depth, bool make, struct dir *dir,
		   struct error *err)
{
	cleanup_dir struct dir above = DIR_CLOSED;

	dir->fd = -1;
	if (store->root.fd < 0)
		return error_at(err, ENOENT, "cannot open", &store->root, NULL);
	for (size_t level = 0; level < depth; level++) {
		if (level) {
			dir_close(&above);
			above = *dir;
		}
		if (step_down(store, level ? &above : &store->root, path->parts[level], make, dir, err) < 0)
			return -1;
	}
	return 0;
}

int layout_open_part(const struct store *store, const struct shelf_path *path, size_t depth, struct dir *dir,
		     struct error *err)
{
	const int result = descend(store, path, depth, false, dir, err);

	if (result == 0 || err->code != ESTALE)
		return result;
	/* The store's own directory may have been replaced since it was located. */
	cleanup_store struct store again = *store;
	again.root.fd = -1;
	return store_reopen(&again, err) < 0 ? -1 : descend(&again, path, depth, false, dir, err);
}

int layout_open_name(const struct store *store, const char *name, struct dir *dir, struct error *err)
{
	struct shelf_path path = { { STORE_FORMAT } };

	text_copy(path.parts[1], sizeof path.parts[1], name ? name : "");
	return layout_open_part(store, &path, name ? 2 : 1, dir, err);
}

int layout_open_shelf(const struct store *store, const struct shelf *shelf, struct dir *dir, struct error *err)
{
	struct shelf_path path;

	dir->fd = -1;
	return layout_spell(shelf, &path, err) < 0 ? -1 : layout_open_part(store, &path, SHELF_DEPTH, dir, err);
}

int layout_make_shelf(struct store *store, const struct shelf *shelf, struct dir *dir, struct error *err)
{
	struct shelf_path path;

	dir->fd = -1;
	if (layout_spell(shelf, &path, err) < 0 || store_make(store, err) < 0)
		return -1;
	return descend(store, &path, SHELF_DEPTH, true, dir, err);
}

int layout_list_files(const struct store *store, const char *name, struct names *files, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	char file[FILE_PATH_SIZE];
	unsigned attempts = 0;

	if (check_name(name, err) < 0)
		return -1;
	while (layout_open_name(store, name, &dir, err) < 0 || dir_list(&dir, &names, err) < 0) {
		if (err->code != ESTALE || !retry_again(&attempts, 0))
			return err->code == ENOENT ? 0 : -1;
		dir_close(&dir);
	}
	names_sort(&names);
	array_for_each(escaped, &names)
		if (unescape_file(*escaped, file) && names_add_once(files, file) < 0)
			return error_at(err, ENOMEM, "cannot list", &dir, NULL);
	return 0;
}

/* Takes `part` as that of the shelf at `depth`, if it is one of ours. */
static bool take_part(struct shelf *shelf, size_t depth, const char *part, const char *only_name)
{
	switch (depth) {
	case 0:
		return !strcmp(part, STORE_FORMAT);
	case 1:
		return is_cache_name(part) && (!only_name || !strcmp(part, only_name)) &&
		       text_copy(shelf->name, sizeof shelf->name, part);
	case 2:
		return unescape_file(part, shelf->file);
	case 3:
		return segment_is_build_id(part) && text_copy(shelf->build, sizeof shelf->build, part);
	default:
		return false;
	}
}

static int visit_segments(const struct dir *dir, const struct names *names, const struct shelf *shelf,
			  const struct layout_visitor *visitor, struct error *err)
{
	array_for_each(name, names) {
		struct stat status;
		const enum lookup found = layout_stat_segment(dir, *name, &status, err);

		if (found == LOOKUP_FAILED)
			return -1;
		if (found == LOOKUP_FOUND)
			visitor->segment(visitor->context, dir, *name, &status, shelf);
	}
	return 0;
}

static int walk(const struct dir *dir, size_t depth, struct shelf *shelf, const char *only_name,
		const struct layout_visitor *visitor, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };

	if ((depth < SHELF_DEPTH || visitor->list_shelves) && dir_list(dir, &names, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (visitor->directory &&
	    visitor->directory(visitor->context, dir, &names, depth == SHELF_DEPTH ? shelf : NULL, err) < 0)
		return -1;
	if (depth == SHELF_DEPTH)
		return visitor->segment ? visit_segments(dir, &names, shelf, visitor, err) : 0;
	array_for_each(part, &names) {
		cleanup_dir struct dir below = DIR_CLOSED;

		if (!take_part(shelf, depth, *part, only_name))
			continue;
		if (dir_open_at(&below, dir, *part, err) < 0) {
			if (err->code != ENOENT && err->code != ENOTDIR && err->code != ELOOP)
				return -1;
		} else if (walk(&below, depth + 1, shelf, only_name, visitor, err) < 0) {
			return -1;
		}
	}
	return 0;
}

int layout_walk(const struct store *store, const char *name, const struct layout_visitor *visitor, struct error *err)
{
	struct shelf shelf = { 0 };

	if (name && check_name(name, err) < 0)
		return -1;
	return store->root.fd < 0 ? 0 : walk(&store->root, 0, &shelf, name, visitor, err);
}

static int add_shelf(void *context, const struct dir *dir, const struct names *names, const struct shelf *shelf,
		     struct error *err)
{
	(void)names;
	return !shelf || array_push((struct shelves *)context, *shelf)
		       ? 0
		       : error_at(err, ENOMEM, "cannot list", dir, NULL);
}

static int compare_shelves(const void *a, const void *b)
{
	const struct shelf *first = a, *second = b;
	int order = strcmp(first->name, second->name);

	if (!order)
		order = strcmp(first->build, second->build);
	return order ? order : strcmp(first->file, second->file);
}

int layout_list_shelves(const struct store *store, const char *name, struct shelves *shelves, struct error *err)
{
	const struct layout_visitor visitor = { .directory = add_shelf, .context = shelves };

	if (layout_walk(store, name, &visitor, err) < 0)
		return -1;
	array_sort(shelves, compare_shelves);
	return 0;
}

enum lookup layout_stat_segment(const struct dir *dir, const char *name, struct stat *status, struct error *err)
{
	if (!segment_is_name(name))
		return LOOKUP_NONE;
	if (fstatat(dir->fd, name, status, AT_SYMLINK_NOFOLLOW) == 0)
		return S_ISREG(status->st_mode) ? LOOKUP_FOUND : LOOKUP_NONE;
	return errno == ENOENT || errno == ESTALE ? LOOKUP_NONE : error_at(err, errno, "cannot reach", dir, name);
}

struct total {
	uint64_t bytes, segments;
};

static void add_to_total(void *context, const struct dir *dir, const char *name, const struct stat *status,
			 const struct shelf *shelf)
{
	struct total *total = context;

	(void)dir, (void)name, (void)shelf;
	total->bytes += (uint64_t)status->st_size;
	total->segments++;
}

int layout_measure(const struct store *store, uint64_t *bytes, uint64_t *segments, struct error *err)
{
	struct total total = { 0 };
	const struct layout_visitor visitor = { .segment = add_to_total, .list_shelves = true, .context = &total };
	const int result = layout_walk(store, NULL, &visitor, err);

	*bytes = total.bytes;
	*segments = total.segments;
	return result;
}
