#include "store/snapshot.h"

#include "store/retry.h"
#include "util/clock.h"

enum {
	/* A listing can miss both a compaction's output and its inputs. One that brings nothing new ends the doubt, but
	 * writers may never pause for that long. */
	FEWEST_LISTINGS = 2,
	ENOUGH_LISTINGS = 4,
	/* Longer than listings are cached: a name that is still listed by then has no file behind it. */
	PATIENCE_MS = 5000,
};

struct pass {
	size_t opened;
	struct names lost;
	struct error stale; /* `code` is 0 unless a file was lost with ESTALE */
};

static int compare_name(const void *name, const void *item)
{
	return strcmp(name, *(char *const *)item);
}

/* Returns 1 if the name is dealt with, 0 if its file is lost, or -1. */
static int visit(struct snapshot *snapshot, const char *name, struct error *err)
{
	cleanup_cursor struct cursor *cursor = cursor_open(snapshot->dir, name, snapshot->shelf, err);

	if (cursor)
		return snapshot->segment(snapshot->context, &cursor, err) < 0 ? -1 : 1;
	if (err->code == ENOENT || err->code == ESTALE)
		return 0;
	if (err->code == EPERM && snapshot->refused)
		snapshot->refused(snapshot->context, err);
	else if (err->code != EINVAL)
		return -1;
	return 1;
}

static int run_pass(struct snapshot *snapshot, struct names *seen, struct pass *pass, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	const size_t sorted = seen->count;

	names_sort(seen);
	if (dir_list(snapshot->dir, &names, err) < 0 && err->code != ENOENT)
		return -1;
	names_sort(&names);
	array_for_each(name, &names) {
		/* A listing of a changing directory may repeat a name. */
		if (!segment_is_name(*name) || (name > names.items && !strcmp(name[-1], *name)))
			continue;
		if (sorted && bsearch(*name, seen->items, sorted, sizeof *seen->items, compare_name))
			continue;

		const int done = visit(snapshot, *name, err);
		if (done < 0)
			return -1;
		if (!done && err->code == ESTALE)
			pass->stale = *err;
		if (names_add(done ? seen : &pass->lost, *name) < 0)
			return error_at(err, ENOMEM, "cannot list", snapshot->dir, NULL);
		pass->opened += (size_t)done;
	}
	return 0;
}

static int give_up(const struct snapshot *snapshot, const struct pass *pass, struct error *err)
{
	if (pass->stale.code) {
		*err = pass->stale;
		return -1;
	}
	array_for_each(name, &pass->lost) {
		struct error line;

		error_set(&line, ENOENT, "%s/%s is listed but is not there, and was skipped", snapshot->dir->path,
			  *name);
		if (snapshot->faults && names_add(snapshot->faults, line.text) < 0)
			return error_at(err, ENOMEM, "cannot list", snapshot->dir, NULL);
	}
	return 0;
}

int snapshot_take(struct snapshot *snapshot, struct error *err)
{
	cleanup(names_free) struct names seen = { 0 };
	unsigned fruitless = 0;
	int64_t last_progress = clock_ms();

	for (size_t i = 0; snapshot->skip && i < snapshot->skip->count; i++)
		if (names_add(&seen, snapshot->skip->items[i]) < 0)
			return error_at(err, ENOMEM, "cannot list", snapshot->dir, NULL);

	/* A compaction names its output before it deletes, so a listing that lacks a lost file has what replaced it. */
	for (unsigned listings = 1;; listings++) {
		struct pass pass = { 0 };
		int result = run_pass(snapshot, &seen, &pass, err);
		const int64_t now = clock_ms();
		bool done = true;

		if (pass.opened) {
			last_progress = now;
			fruitless = 0;
		}
		if (result == 0 && !pass.lost.count)
			done = listings >= (pass.opened ? ENOUGH_LISTINGS : FEWEST_LISTINGS);
		else if (result == 0 && listings >= FEWEST_LISTINGS &&
			 (now >= snapshot->deadline || now - last_progress >= PATIENCE_MS))
			result = give_up(snapshot, &pass, err);
		else if (result == 0)
			done = false;
		if (!done && pass.lost.count)
			retry_pause(fruitless++);
		names_free(&pass.lost);
		if (done)
			return result;
	}
}

static int add_to_merge(void *merge, struct cursor **cursor, struct error *err)
{
	return merge_add(merge, cursor, err);
}

int snapshot_merge(const struct store *store, struct merge *merge, int64_t deadline, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct snapshot snapshot = { .dir = &dir,
				     .shelf = &merge->shelf,
				     .deadline = deadline,
				     .segment = add_to_merge,
				     .context = merge,
				     .faults = &merge->faults };

	if (layout_open_shelf(store, &merge->shelf, &dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	return snapshot_take(&snapshot, err);
}
