#include "transfer/give_back.h"

#include "miopen/kerneldb.h"
#include "transfer/stock.h"
#include "util/text.h"
#include "util/watchdog.h"

#define SPARE_FILE "spare"

enum {
	/* Enough for the -wal and the -shm of an empty database, with small pages and with large. */
	LEAST_SPARE_BYTES = 96 << 10,
	MOST_SPARE_BYTES = 512 << 10,
};

struct tidying {
	bool has_freed, has_failed;
};

void give_back_prepare(struct space *space, bool is_large)
{
	cleanup_close int fd = fs_open_regular(space->run->work.fd, SPARE_FILE, O_WRONLY | O_CREAT);

	if (fd >= 0)
		space_reserve(space, fd, is_large ? MOST_SPARE_BYTES : LEAST_SPARE_BYTES);
}

/* Returns whether it has none of ours now. */
static bool shrink(struct tidying *tidying, const char *path, enum kerneldb_layout layout, int64_t first_kept)
{
	WATCHDOG;
	struct error err;
	const enum lookup shrunk =
		access(path, F_OK) < 0 ? LOOKUP_NONE : kerneldb_shrink(path, layout, first_kept, &err);

	tidying->has_freed |= shrunk == LOOKUP_FOUND;
	tidying->has_failed |= shrunk == LOOKUP_FAILED;
	return shrunk != LOOKUP_FAILED;
}

static void empty_stock(struct tidying *tidying, const struct rundir *run, const char *build_id)
{
	cleanup(names_free) struct names files = { 0 };
	cleanup_dir struct dir stock = DIR_CLOSED;
	struct error err;

	if (stock_open(&stock, run, build_id, &err) < 0)
		return;
	stock_list_files(&stock, &files);
	array_for_each(file, &files)
		if (files_traits(*file)->holds_kernels)
			shrink(tidying, stock_kernels(&stock, *file).text, KERNELDB_SHARED, 0);
}

/* Those of its own that have been collected go too, as what stays has to be written anew. */
static void empty_process(struct tidying *tidying, const struct rundir *run, const char *name)
{
	cleanup_process struct process process = PROCESS_CLOSED;
	cleanup(names_free) struct names files = { 0 };
	char path[PATH_MAX];
	struct error err;

	if (process_open(&process, run, name, &err) < 0)
		return;
	process_list_files(&process, -1, &files);
	array_for_each(file, &files) {
		struct bookmark bookmark = process_read_bookmark(&process, *file);

		if (!files_traits(*file)->holds_kernels || !bookmark.delivered ||
		    !text_format(path, sizeof path, "%s/%s", process.cache.path, *file) ||
		    !shrink(tidying, path, KERNELDB_PRIVATE, process_is_task_cache(&process) ? 0 : bookmark.row))
			continue;
		bookmark.delivered = 0;
		process_write_bookmark(&process, *file, &bookmark, &err);
	}
}

bool give_back_kernels(const struct rundir *run, struct notes *notes)
{
	cleanup(names_free) struct names builds = dir_names_at(&run->work, STOCK_DIR),
					 processes = dir_names_at(&run->top, PROCESSES_DIR);
	struct tidying tidying = { .has_freed = false };

	unlinkat(run->work.fd, SPARE_FILE, 0);
	stock_drop_waiting_kernels(run);
	array_for_each(build, &builds)
		empty_stock(&tidying, run, *build);
	array_for_each(process, &processes)
		empty_process(&tidying, run, *process);
	if (tidying.has_freed)
		notes_add(notes, NOTE_REMARK, "gave up the node's copy of the kernels, as %s ran low on space",
			  run->local.path);
	return !tidying.has_failed;
}
