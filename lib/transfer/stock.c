#include "transfer/stock.h"

#include "miopen/kerneldb.h"
#include "transfer/process.h"
#include "util/text.h"
#include "util/watchdog.h"

#include <inttypes.h>
#include <sys/stat.h>

#define FILE_PREFIX "file"
#define KERNELS_PREFIX "kernels."
#define COMPILED_PREFIX "compiled."
#define RECORDS_PREFIX "records."

enum {
	/* So many segments of one cache file are merged into one. */
	MOST_SEGMENTS = 48,
	/* What is written under one watchdog. */
	TRANSACTION_BYTES = 2 << 20
};

/* One above the store's, so that a seed's entry ranks below all of them. */
int stock_spool_add(struct spool *spool, const struct entry *entry, struct error *err)
{
	struct entry raised = *entry;

	raised.generation += raised.generation < UINT64_MAX;
	return spool_add(spool, &raised, err);
}

static int send_as(const struct rundir *run, const char *name, struct spool *spool, struct error *err)
{
	cleanup_dir struct dir inbox = DIR_CLOSED;

	return dir_make_at(&inbox, &run->work, INBOX_DIR, err) < 0 ? -1 : spool_save(spool, &inbox, name, err);
}

int stock_send(const struct rundir *run, enum file_kind kind, struct spool *spool, struct error *err)
{
	char name[NAME_MAX];

	text_format(name, sizeof name, "%s%s", kind_traits(kind)->holds_kernels ? KERNELS_PREFIX : RECORDS_PREFIX,
		    fs_random_name().text);
	return send_as(run, name, spool, err);
}

int stock_send_compiled(const struct rundir *run, struct spool *spool, char name[NAME_MAX], struct error *err)
{
	text_format(name, NAME_MAX, INBOX_DIR "/" COMPILED_PREFIX "%s", fs_random_name().text);
	return send_as(run, name + strlen(INBOX_DIR "/"), spool, err);
}

static int list_inbox(const struct rundir *run, struct dir *inbox, struct names *names, struct error *err)
{
	return dir_make_at(inbox, &run->work, INBOX_DIR, err) < 0 ? -1 : dir_list(inbox, names, err);
}

void stock_release_compiled(const struct rundir *run)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir inbox = DIR_CLOSED;
	char released[NAME_MAX];
	struct error err;

	list_inbox(run, &inbox, &names, &err);
	array_for_each(name, &names)
		if (text_starts_with(*name, COMPILED_PREFIX) &&
		    text_format(released, sizeof released, KERNELS_PREFIX "%s", *name))
			renameat(inbox.fd, *name, inbox.fd, released);
}

void stock_drop_waiting_kernels(const struct rundir *run)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir inbox = DIR_CLOSED;
	struct error err;

	list_inbox(run, &inbox, &names, &err);
	array_for_each(name, &names)
		if (!text_starts_with(*name, RECORDS_PREFIX))
			unlinkat(inbox.fd, *name, 0);
}

int stock_open(struct dir *stock, const struct rundir *run, const char *build_id, struct error *err)
{
	cleanup_dir struct dir all = DIR_CLOSED;

	stock->fd = -1;
	return dir_make_at(&all, &run->work, STOCK_DIR, err) < 0 ? -1 : dir_make_at(stock, &all, build_id, err);
}

int stock_open_file(struct dir *dir, const struct dir *stock, const char *file, struct error *err)
{
	return dir_make_at(dir, stock, process_flat_name(FILE_PREFIX, file).text, err);
}

void stock_list_files(const struct dir *stock, struct names *files)
{
	cleanup(names_free) struct names names = dir_names(stock);

	array_for_each(name, &names) {
		char *file = *name + strlen(FILE_PREFIX "."), *escape = strchr(*name, '%');

		if (escape)
			*escape = '/';
		if (text_starts_with(*name, FILE_PREFIX ".") && files_is_cache(file))
			names_add_once(files, file);
	}
}

struct stock_path stock_kernels(const struct dir *stock, const char *file)
{
	const char *name = basename(file);
	struct stock_path path;

	text_format(path.text, sizeof path.text, "%s/%.*s.kdb", stock->path, (int)(strlen(name) - strlen(".ukdb")),
		    name);
	return path;
}

static int64_t number_of(const char *name)
{
	uint64_t number;

	return text_to_number(name, &number) && number < INT64_MAX ? (int64_t)number : 0;
}

static int64_t last_of(const struct names *names)
{
	int64_t last = 0;

	array_for_each(name, names)
		last = number_of(*name) > last ? number_of(*name) : last;
	return last;
}

int stock_open_empty_kernels(const struct rundir *run)
{
	static const char name[] = "empty-kernels";
	const int fd = fs_open_regular(run->work.fd, name, O_RDONLY);
	char temporary[PATH_MAX];
	struct error err;

	if (fd >= 0)
		return fd;
	text_format(temporary, sizeof temporary, "%s/%s", run->work.path, fs_random_name().text);
	struct kerneldb *db =
		kerneldb_create(temporary, &(struct kerneldb_options){ .layout = KERNELDB_PRIVATE }, &err);

	if (!db || kerneldb_finish(&db, &err) < 0 || renameat(AT_FDCWD, temporary, run->work.fd, name) < 0)
		unlink(temporary);
	return fs_open_regular(run->work.fd, name, O_RDONLY);
}

int64_t stock_last(const struct dir *file_dir)
{
	cleanup(names_free) struct names names = dir_names(file_dir);

	return last_of(&names);
}

void stock_merge_init(struct merge *merge, const struct rundir *run, const char *build_id, const char *file)
{
	const struct shelf shelf = shelf_of("", file, build_id);

	merge_init(merge, &shelf, &run->work);
}

int stock_merge(const struct dir *file_dir, int64_t after, struct merge *merge, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };

	if (dir_list(file_dir, &names, err) < 0)
		return -1;
	array_for_each(name, &names) {
		struct cursor *cursor =
			number_of(*name) > after ? cursor_open(file_dir, *name, &merge->shelf, err) : NULL;

		if (number_of(*name) > after && (!cursor || merge_add(merge, &cursor, err) < 0))
			return -1;
	}
	return 0;
}

/* The merge replaces the last, so whoever has had that one needs nothing again. A failure loses nothing. */
static void fold(const struct rundir *run, const struct segment_header *header, const struct dir *dir,
		 const struct names *earlier, const char *last, struct error *err)
{
	cleanup_builder struct builder builder = { 0 };
	cleanup_merge struct merge merge = { 0 };
	cleanup_close int fd = fs_open_regular(dir->fd, "folding", O_RDWR | O_CREAT | O_TRUNC);

	stock_merge_init(&merge, run, header->build.id, header->file);
	if (fd < 0 || stock_merge(dir, 0, &merge, err) < 0 ||
	    builder_open(&builder, fd, dir->path, &header->build, header->file, err) < 0 ||
	    merge_into(&merge, &builder, err) < 0 || builder_finish(&builder, NULL, err) < 0 ||
	    renameat(dir->fd, "folding", dir->fd, last) < 0)
		unlinkat(dir->fd, "folding", 0);
	else
		array_for_each(name, earlier)
			unlinkat(dir->fd, *name, 0);
}

static int take_records(const struct rundir *run, const struct dir *inbox, const struct cursor *cursor,
			const struct dir *dir, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	char number[24];

	if (dir_list(dir, &names, err) < 0)
		return -1;
	text_format(number, sizeof number, "%" PRId64, last_of(&names) + 1);
	if (renameat(inbox->fd, cursor->name, dir->fd, number) < 0)
		return error_at(err, errno, "cannot write in", dir, NULL);
	if (names.count >= MOST_SEGMENTS)
		fold(run, &cursor->header, dir, &names, number, err);
	return 0;
}

/* A fetch may be making the same file, so whoever is second finds it there. */
static int make_kernels(const char *path, struct error *err)
{
	char temporary[PATH_MAX + 40];

	if (access(path, F_OK) == 0)
		return 0;
	text_format(temporary, sizeof temporary, "%s.%s", path, fs_random_name().text);
	struct kerneldb *db = kerneldb_create(temporary, &(struct kerneldb_options){ .layout = KERNELDB_SHARED }, err);
	int result = db ? kerneldb_finish(&db, err) : -1;

	if (result == 0 && link(temporary, path) < 0 && errno != EEXIST)
		result = error_errno(err, errno, "cannot create %s", path);
	unlink(temporary);
	return result;
}

/* As many as one transaction may hold. */
static enum extent add_some_kernels(const char *path, struct cursor *cursor, struct error *err)
{
	WATCHDOG;
	cleanup(kerneldb_close) struct kerneldb *db = kerneldb_open(path, KERNELDB_SHARED, err);
	const struct entry *entry = &cursor->head.entry;
	enum lookup found = LOOKUP_FOUND;

	if (!db)
		return EXTENT_FAILED;
	for (uint64_t bytes = 0; bytes < TRANSACTION_BYTES && (found = cursor_next_sound(cursor, err)) == LOOKUP_FOUND;
	     bytes += cursor->item.length)
		if (!entry->tombstone && kerneldb_add(db, &entry->record, err) < 0 && err->code != EBADMSG)
			return EXTENT_FAILED;
	if (found == LOOKUP_FAILED || kerneldb_finish(&db, err) < 0)
		return EXTENT_FAILED;
	return found == LOOKUP_NONE ? EXTENT_ALL : EXTENT_SOME;
}

static int take_segment(struct space *space, const struct dir *inbox, const char *name, struct notes *notes,
			struct error *err)
{
	const struct rundir *run = space->run;
	cleanup_close int fd = fs_open_regular(inbox->fd, name, O_RDONLY);
	char path[PATH_MAX];

	text_format(path, sizeof path, "%s/%s", inbox->path, name);
	cleanup_cursor struct cursor *cursor = fd < 0 ? NULL : cursor_open_fd(fd, path, NULL, err);
	cleanup_dir struct dir stock = DIR_CLOSED, dir = DIR_CLOSED;
	enum extent added = EXTENT_SOME;

	if (!cursor || !cursor->has_header)
		return 0;
	const struct segment_header *header = &cursor->header;
	const uint64_t size = (uint64_t)cursor->status.st_size;

	if (stock_open(&stock, run, header->build.id, err) < 0 || stock_open_file(&dir, &stock, header->file, err) < 0)
		return -1;
	const struct stock_path kernels = stock_kernels(&stock, header->file);

	/* Records only move, and count as taken already. */
	if (!space_take(space, kind_traits(header->kind)->holds_kernels ? stock_kernel_bytes(size) : 1)) {
		notes_add(notes, NOTE_REMARK, "not all entries fit on the node, %s", space_limits(space->step).text);
		return 0;
	}
	if (!kind_traits(header->kind)->holds_kernels)
		return take_records(run, inbox, cursor, &dir, err);
	if (make_kernels(kernels.text, err) < 0)
		return -1;
	while (added == EXTENT_SOME)
		added = add_some_kernels(kernels.text, cursor, err);
	return added == EXTENT_FAILED ? -1 : 0;
}

int stock_take_inbox(struct space *space, struct notes *notes, struct error *err)
{
	cleanup(names_free) struct names earlier = { 0 }, later = { 0 };
	cleanup_dir struct dir inbox = DIR_CLOSED;

	/* The second listing has the kernels of all the records in the first. */
	if (list_inbox(space->run, &inbox, &earlier, err) < 0 || (earlier.count && dir_list(&inbox, &later, err) < 0))
		return -1;
	for (int records = 0; records <= 1; records++) {
		const struct names *names = records ? &earlier : &later;

		array_for_each(name, names) {
			if (!text_starts_with(*name, records ? RECORDS_PREFIX : KERNELS_PREFIX))
				continue;
			if (take_segment(space, &inbox, *name, notes, err) < 0)
				return -1;
			fs_remove_tree(inbox.fd, *name);
		}
	}
	return 0;
}
