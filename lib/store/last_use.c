#include "store/last_use.h"

#include "miopen/context.h"
#include "store/temporary.h"

#define PREFIX ".used-"

struct library_key last_use_key(const char *build)
{
	struct library_key key;

	text_format(key.digits, sizeof key.digits, "%.*s", (int)context_library_digits(build), build);
	return key;
}

static struct short_text file_of(const char *build)
{
	struct short_text file;

	text_format(file.text, sizeof file.text, PREFIX "%s", last_use_key(build).digits);
	return file;
}

int last_use_record(const struct store *store, const char *name, const char *build, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;

	if (layout_open_name(store, name, &dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (utimensat(dir.fd, file_of(build).text, NULL, AT_SYMLINK_NOFOLLOW) == 0)
		return 0;
	/* It is missing, or a colleague's. */
	if (temporary_open(&file, store, &dir, TEMPORARY_PLAIN, err) < 0)
		return -1;
	return temporary_rename(&file, file_of(build).text, err);
}

int last_use_read(const struct store *store, const char *name, const char *build, struct timespec *when,
		  struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct stat status;

	*when = (struct timespec){ 0 };
	if (layout_open_name(store, name, &dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (fstatat(dir.fd, file_of(build).text, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : error_at(err, errno, "cannot reach", &dir, file_of(build).text);
	*when = status.st_mtim;
	return 0;
}

static bool has_shelf(const struct shelves *shelves, const char *file)
{
	array_for_each(shelf, shelves)
		if (!strcmp(file_of(shelf->build).text, file))
			return true;
	return false;
}

static int prune_name(const struct store *store, const struct dir *format, const char *name, struct error *err)
{
	cleanup(names_free) struct names files = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct shelves shelves = { 0 };
	bool pruned = false;

	if (dir_open_at(&dir, format, name, err) < 0 || dir_list(&dir, &files, err) < 0)
		return err->code == ENOENT || err->code == ENOTDIR || err->code == ELOOP ? 0 : -1;

	const int result = layout_list_shelves(store, name, &shelves, err);
	array_for_each(file, &files)
		if (result == 0 && text_starts_with(*file, PREFIX) && !has_shelf(&shelves, *file))
			pruned |= unlinkat(dir.fd, *file, 0) == 0;
	if (pruned && !shelves.count)
		unlinkat(format->fd, name, AT_REMOVEDIR);
	free(shelves.items);
	return result;
}

int last_use_prune(const struct store *store, const char *name, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir format = DIR_CLOSED;

	if (layout_open_name(store, NULL, &format, err) < 0 || dir_list(&format, &names, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	array_for_each(each, &names)
		if (**each != '.' && strlen(*each) < STORE_NAME_SIZE && (!name || !strcmp(name, *each)) &&
		    prune_name(store, &format, *each, err) < 0)
			return -1;
	return 0;
}
