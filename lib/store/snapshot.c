#include "store/snapshot.h"

#include <pthread.h>

#include "store/retry.h"
#include "util/clock.h"
#include "util/heartbeat.h"

enum {
	/* A listing can miss both a compaction's output and its inputs. One that brings nothing new ends the doubt, but
	 * writers may never pause for that long. */
	FEWEST_LISTINGS = 2,
	ENOUGH_LISTINGS = 4,
	/* Longer than listings are cached: a name that is still listed by then has no file behind it. */
	PATIENCE_MS = 5000,
	/* An open is all waiting, so on a shelf that a crowd has just left, so many are made at once. */
	OPENS_AT_ONCE = 16,
};

struct pass {
	size_t opened;
	struct names lost;
	struct error stale; /* `code` is 0 unless a file was lost with ESTALE */
};

struct opening {
	const struct snapshot *snapshot;
	const char *name;
	struct cursor *cursor;
	struct error err;
	pthread_t thread;
	bool has_thread;
};

static void *open_segment(void *context)
{
	struct opening *opening = context;

	opening->cursor = cursor_open(opening->snapshot->dir, opening->name, opening->snapshot->shelf, &opening->err);
	return NULL;
}

/* LOOKUP_NONE if its file is lost. Any other name is dealt with, even if it is no segment's. */
static enum lookup visit(struct snapshot *snapshot, struct opening *opening, struct error *err)
{
	if (opening->cursor)
		return snapshot->segment(snapshot->context, &opening->cursor, err) < 0 ? LOOKUP_FAILED : LOOKUP_FOUND;
	*err = opening->err;
	if (err->code == ENOENT || err->code == ESTALE)
		return LOOKUP_NONE;
	if (err->code == EPERM && snapshot->refused)
		snapshot->refused(snapshot->context, err);
	else if (err->code != EINVAL)
		return LOOKUP_FAILED;
	return LOOKUP_FOUND;
}

static int take_opening(struct snapshot *snapshot, struct opening *opening, struct names *seen, struct pass *pass,
			struct error *err)
{
	const enum lookup found = visit(snapshot, opening, err);
	const bool done = found == LOOKUP_FOUND;

	if (found == LOOKUP_FAILED)
		return -1;
	heartbeat();
	if (!done && err->code == ESTALE)
		pass->stale = *err;
	if (names_add(done ? seen : &pass->lost, opening->name) < 0)
		return error_at(err, ENOMEM, "cannot list", snapshot->dir, NULL);
	pass->opened += done;
	return 0;
}

static int visit_together(struct snapshot *snapshot, char *const *names, size_t count, struct names *seen,
			  struct pass *pass, struct error *err)
{
	struct opening openings[OPENS_AT_ONCE];
	int result = 0;

	for (size_t i = 0; i < count; i++) {
		openings[i] = (struct opening){ .snapshot = snapshot, .name = names[i] };
		openings[i].has_thread = i && !pthread_create(&openings[i].thread, NULL, open_segment, &openings[i]);
	}
	for (size_t i = 0; i < count; i++) {
		if (openings[i].has_thread)
			pthread_join(openings[i].thread, NULL);
		else
			open_segment(&openings[i]);
	}
	for (size_t i = 0; i < count; i++) {
		if (result == 0)
			result = take_opening(snapshot, &openings[i], seen, pass, err);
		cursor_free(&openings[i].cursor);
	}
	return result;
}

static bool is_unseen_segment(const char *name, const void *seen)
{
	return segment_is_name(name) && !names_contain_sorted(seen, name);
}

static int run_pass(struct snapshot *snapshot, struct names *seen, struct pass *pass, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };

	names_sort(seen);
	if (dir_list(snapshot->dir, &names, err) < 0 && err->code != ENOENT)
		return -1;
	names_sort(&names);
	names_keep(&names, is_unseen_segment, seen);

	const size_t width = names.count > OPENS_AT_ONCE ? OPENS_AT_ONCE : 1;
	for (size_t first = 0; first < names.count; first += width)
		if (visit_together(snapshot, names.items + first,
				   names.count - first < width ? names.count - first : width, seen, pass, err) < 0)
			return -1;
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

/* Then compactions are quicker than we are, and no name is stale. */
static bool are_all_newly_lost(const struct names *lost, const struct names *before)
{
	array_for_each(name, lost)
		if (names_contain(before, *name))
			return false;
	return lost->count && before->count;
}

int snapshot_take(struct snapshot *snapshot, struct error *err)
{
	cleanup(names_free) struct names seen = { 0 }, lost_before = { 0 };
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

		if (pass.opened || are_all_newly_lost(&pass.lost, &lost_before)) {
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
		names_free(&lost_before);
		lost_before = pass.lost;
		if (done)
			return result;
	}
}

struct takers {
	struct merge *merge;
	struct follow *met;
};

static int add_to_merge(void *context, struct cursor **cursor, struct error *err)
{
	const struct takers *takers = context;

	if (takers->met && follow_note_segment(takers->met, *cursor, (*cursor)->name, err) < 0)
		return -1;
	return merge_add(takers->merge, cursor, err);
}

int snapshot_merge(const struct store *store, struct merge *merge, struct follow *met, int64_t deadline,
		   struct error *err)
{
	struct takers takers = { merge, met };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct snapshot snapshot = { .dir = &dir,
				     .shelf = &merge->shelf,
				     .deadline = deadline,
				     .segment = add_to_merge,
				     .context = &takers,
				     .faults = &merge->faults };

	if (layout_open_shelf(store, &merge->shelf, &dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	return snapshot_take(&snapshot, err);
}
