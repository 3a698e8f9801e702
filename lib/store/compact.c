#include "store/compact.h"

#include "store/listing.h"
#include "store/merge.h"
#include "store/plan.h"
#include "store/reservation.h"
#include "store/retry.h"
#include "store/sweep.h"
#include "store/temporary.h"
#include "util/number.h"
#include "util/text.h"

enum {
	DUE_AT = 16,
	/* So few are merged already, since each costs every reader and every saver an open. */
	UNMERGED_DUE_AT = 8,
	/* Segments that arrive meanwhile get more passes, since their writers stood back. After so many, the crowd is
	 * one that goes on, and its next writer takes over. */
	MOST_PASSES = 256,
	MOST_STALE_HANDLES = 4,
};

struct candidate {
	char name[NAME_MAX + 1];
	uint64_t size;
};

struct compaction {
	const struct store *store;
	const struct shelf *shelf;
	bool fully;
	const struct maintenance *maintenance;
	struct compact_result *result;
	struct dir dir;
	struct lease reservation;
	bool has_yielded; /* in this pass */
	ARRAY(struct candidate) candidates;
	struct names unsound; /* left for `verify --repair` */
};

static void free_compaction(struct compaction *compaction)
{
	dir_close(&compaction->dir);
	free(compaction->candidates.items);
	names_free(&compaction->unsound);
}

bool compact_is_due(size_t segments)
{
	return segments >= DUE_AT;
}

static bool are_due(const struct names *segments)
{
	size_t unmerged = 0;

	array_for_each(name, segments)
		unmerged += !listing_is_merged(*name);
	return unmerged >= UNMERGED_DUE_AT || compact_is_due(segments->count);
}

bool compact_is_wanted(const struct dir *dir)
{
	cleanup_listing struct listing listing = { 0 };
	struct error ignored;

	return listing_take(dir, &listing, &ignored) == 0 && are_due(&listing.segments) &&
	       reservation_look(dir, &listing.segments) && are_due(&listing.segments);
}

static int add_candidate(struct compaction *compaction, const char *name, uint64_t size, struct error *err)
{
	struct candidate *candidate = array_add(&compaction->candidates);

	if (!candidate)
		return error_at(err, ENOMEM, "cannot compact", &compaction->dir, NULL);
	text_copy(candidate->name, sizeof candidate->name, name);
	candidate->size = size;
	return 0;
}

static int add_candidates(struct compaction *compaction, struct names *names, struct error *err)
{
	names_sort(names);
	array_for_each(name, names) {
		struct stat status;

		if (names_contain(&compaction->unsound, *name))
			continue;
		lease_renew(&compaction->reservation);

		const enum lookup found = layout_stat_segment(&compaction->dir, *name, &status, err);
		if (found == LOOKUP_FAILED ||
		    (found == LOOKUP_FOUND && add_candidate(compaction, *name, (uint64_t)status.st_size, err) < 0))
			return -1;
	}
	return 0;
}

/* Takes a reservation for as many segments as one merge can take, the merged ones last. Leaves `names` empty without
 * one. */
static int reserve(struct compaction *compaction, struct names *names, struct error *err)
{
	cleanup_listing struct listing listing = { 0 };
	struct names *segments = &listing.segments;

	if (listing_take(&compaction->dir, &listing, err) < 0)
		return -1;

	const size_t listed = segments->count;
	if (!reservation_find(&compaction->reservation, &compaction->dir, segments) ||
	    (segments->count < listed && !are_due(segments)))
		return 0;
	for (size_t i = segments->count; i-- && names->count < MERGE_WIDTH;)
		if (!names_contain(&compaction->unsound, segments->items[i]) &&
		    names_add(names, segments->items[i]) < 0)
			return error_at(err, ENOMEM, "cannot compact", &compaction->dir, NULL);
	if (reservation_take(&compaction->reservation, &compaction->dir, names, err) < 0)
		return -1;
	if (!compaction->reservation.dir) {
		names_free(names);
		return 0;
	}
	const size_t reserved = names->count;

	reservation_yield(&compaction->reservation, names);
	/* Its file names them all, so to go on with the rest would keep everybody from those. */
	if ((compaction->has_yielded = names->count < reserved))
		names_free(names);
	return 0;
}

static int list_candidates(struct compaction *compaction, bool first, struct error *err)
{
	const bool in_turn = !compaction->fully && !compaction->maintenance->dry_run;
	cleanup(names_free) struct names reserved = { 0 }, all = { 0 };
	struct sweep_result swept = { 0 };

	compaction->candidates.count = 0;
	if (in_turn && reserve(compaction, &reserved, err) < 0)
		return -1;
	if (in_turn && !reserved.count)
		return 0;
	if (((first || !in_turn) && dir_list(&compaction->dir, &all, err) < 0) ||
	    (first && sweep_listed(&compaction->dir, &all, compaction->maintenance, &swept, err) < 0))
		return -1;
	compaction->result->temporaries += swept.temporaries;
	return add_candidates(compaction, in_turn ? &reserved : &all, err);
}

static int compare_sizes(const void *a, const void *b)
{
	return ORDER(((const struct candidate *)a)->size, ((const struct candidate *)b)->size);
}

/* Sorts the candidates, and returns how many of the first to merge. */
static size_t choose(struct compaction *compaction)
{
	const size_t all = compaction->candidates.count, count = all < MERGE_WIDTH ? all : MERGE_WIDTH;
	uint64_t sizes[MERGE_WIDTH];

	if (count < 2)
		return 0;
	qsort(compaction->candidates.items, all, sizeof *compaction->candidates.items, compare_sizes);
	for (size_t i = 0; i < count; i++)
		sizes[i] = compaction->candidates.items[i].size;
	return compaction->fully ? count : plan_compaction(sizes, count, MERGE_WIDTH);
}

/* Drops those of the first `count` candidates whose presence in `names` is as `listed` says. */
static void drop_candidates(struct compaction *compaction, size_t count, const struct names *names, bool listed)
{
	struct candidate *items = compaction->candidates.items;

	while (count--)
		if (names_contain(names, items[count].name) == listed)
			items[count] = items[--compaction->candidates.count];
}

static int open_inputs(struct compaction *compaction, size_t count, struct merge *merge, struct names *opened,
		       struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		const char *name = compaction->candidates.items[i].name;
		struct cursor *cursor = cursor_open(&compaction->dir, name, compaction->shelf, err);

		lease_renew(&compaction->reservation);
		if (!cursor && (err->code == ENOENT || err->code == ESTALE || err->code == EINVAL))
			continue;
		if (!cursor || merge_add(merge, &cursor, err) < 0)
			return -1;
		if (names_add(opened, name) < 0)
			return error_at(err, ENOMEM, "cannot compact", &compaction->dir, NULL);
	}
	return 0;
}

static int write_output(struct compaction *compaction, struct merge *merge, struct temporary *file, uint64_t *size,
			struct error *err)
{
	const bool dry_run = compaction->maintenance->dry_run;
	cleanup_builder struct builder builder = { 0 };
	const struct cursor *at;
	enum lookup found;

	if (dry_run && (file->fd = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0)
		return error_errno(err, errno, "cannot open /dev/null");
	if ((!dry_run && temporary_open(file, compaction->store, &compaction->dir, TEMPORARY_COMPACTION, err) < 0) ||
	    builder_open(&builder, file->fd, compaction->dir.path, &merge->build, merge->shelf.file, err) < 0)
		return -1;
	while ((found = merge_next(merge, &at, err)) == LOOKUP_FOUND) {
		if (builder_add(&builder, &at->head.entry, err) < 0)
			return -1;
		lease_renew(&compaction->reservation);
		maintenance_progress(compaction->maintenance, merge_take_progress(merge));
	}
	if (found == LOOKUP_FAILED || builder_finish(&builder, NULL, err) < 0)
		return -1;
	maintenance_progress(compaction->maintenance, merge_take_progress(merge));
	*size = builder_size(&builder);
	return 0;
}

static int set_aside_unsound(struct compaction *compaction, size_t count, const struct merge *merge, struct error *err)
{
	array_for_each(fault, &merge->faults)
		maintenance_fault(compaction->maintenance, *fault);
	for (size_t i = 0; i < count; i++) {
		const char *name = compaction->candidates.items[i].name;

		if (!names_contain(&merge->whole, name) && names_add(&compaction->unsound, name) < 0)
			return error_at(err, ENOMEM, "cannot compact", &compaction->dir, NULL);
	}
	drop_candidates(compaction, count, &merge->whole, false);
	return 0;
}

/* Whether another compaction has taken some of the inputs meanwhile. Our output would hold their entries a second time,
 * and so call for a larger merge. */
static bool drop_overtaken(struct compaction *compaction, size_t count)
{
	cleanup(names_free) struct names names = { 0 };
	const size_t before = compaction->candidates.count;
	struct error ignored;

	if (dir_list(&compaction->dir, &names, &ignored) < 0)
		return false;
	struct candidate *items = compaction->candidates.items;
	/* A cached listing may lack a file that is there. */
	while (count--)
		if (!names_contain(&names, items[count].name) &&
		    layout_stat_segment(&compaction->dir, items[count].name, &(struct stat){ 0 }, &ignored) ==
			    LOOKUP_NONE)
			items[count] = items[--compaction->candidates.count];
	return compaction->candidates.count < before;
}

/* Each call leaves fewer candidates, so the rounds end. */
static int merge_smallest(struct compaction *compaction, size_t count, struct error *err)
{
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;
	cleanup(names_free) struct names opened = { 0 };
	cleanup_merge struct merge merge = { 0 };
	uint64_t size = 0;

	merge_init(&merge, compaction->shelf, NULL);
	if (open_inputs(compaction, count, &merge, &opened, err) < 0)
		return -1;
	if (opened.count < count) {
		drop_candidates(compaction, count, &opened, false);
		return 0;
	}
	if (write_output(compaction, &merge, &file, &size, err) < 0)
		return -1;
	/* A damaged input stays, so an output with its entries would be merged with it again and again. */
	if (merge.whole.count < count)
		return set_aside_unsound(compaction, count, &merge, err);

	const bool dry_run = compaction->maintenance->dry_run;
	const struct segment_name name = listing_merged_name(size);
	compaction->result->written += size;
	if (!dry_run) {
		if (temporary_seal(&file, err) < 0)
			return -1;
		if (drop_overtaken(compaction, count))
			return 0;
		if (temporary_rename(&file, name.text, err) < 0 || store_sync_dir(&compaction->dir, err) < 0)
			return -1;
	}
	array_for_each(input, &merge.whole) {
		const enum removal_outcome removed =
			maintenance_remove(compaction->maintenance, &compaction->dir, *input, 0, err);

		lease_renew(&compaction->reservation);
		if (removed == REMOVAL_FAILED)
			return -1;
		compaction->result->merged += removed == REMOVAL_DONE;
	}
	drop_candidates(compaction, count, &merge.whole, true);
	return dry_run ? 0 : add_candidate(compaction, name.text, size, err);
}

static int merge_listed(struct compaction *compaction, bool first, bool *worked, struct error *err)
{
	if (list_candidates(compaction, first, err) < 0)
		return -1;
	for (size_t count; (count = choose(compaction)); *worked = true)
		if (merge_smallest(compaction, count, err) < 0)
			return -1;
	return 0;
}

static int run_pass(struct compaction *compaction, bool first, bool *more, struct error *err)
{
	bool worked = false;

	compaction->has_yielded = false;
	dir_close(&compaction->dir);
	if (layout_open_shelf(compaction->store, compaction->shelf, &compaction->dir, err) < 0)
		return -1;

	const int result = merge_listed(compaction, first, &worked, err);
	lease_end(&compaction->reservation);
	*more = result < 0 || ((worked || compaction->has_yielded) && !compaction->maintenance->dry_run &&
			       (compaction->fully || compact_is_wanted(&compaction->dir)));
	return result;
}

int compact_with(struct store *store, const struct shelf *shelf, bool fully, const struct maintenance *maintenance,
		 struct compact_result *result, struct error *err)
{
	cleanup(free_compaction) struct compaction compaction = { .store = store,
								  .shelf = shelf,
								  .fully = fully,
								  .maintenance = maintenance,
								  .result = result,
								  .dir.fd = -1 };
	unsigned stale_handles = 0;
	bool more = true;

	*result = (struct compact_result){ 0 };
	for (int pass = 0; more && pass < MOST_PASSES; pass++) {
		if (run_pass(&compaction, !pass, &more, err) == 0)
			continue;
		/* gc took the shelf, or another compaction an input. */
		if (err->code == ENOENT)
			return 0;
		if (err->code != ESTALE || ++stale_handles == MOST_STALE_HANDLES)
			return -1;
		retry_pause(stale_handles);
	}
	return 0;
}

int compact_shelf(struct store *store, const struct shelf *shelf, bool fully, struct compact_result *result,
		  struct error *err)
{
	return compact_with(store, shelf, fully, &(struct maintenance){ 0 }, result, err);
}
