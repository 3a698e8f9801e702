#include "store/evict.h"

#include <time.h>

#include "store/index.h"
#include "store/listing.h"
#include "store/snapshot.h"
#include "store/sweep.h"
#include "store/temporary.h"
#include "store/usage.h"
#include "util/clock.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

enum {
	/* A tombstone is of generation 2 at least, and a merge drops it for an entry above it. */
	MAY_HIDE_A_TOMBSTONE = 3,
	/* A shelf that loses no kernel is still merged if so large a part of it is duplicates. */
	WASTE_PART = 16,
};

struct kernel {
	struct digest digest;
	uint64_t generation;
	int64_t time;
	int64_t written; /* in nanoseconds, by its segment; it orders the kernels of one second */
	uint32_t size;
	bool tombstone, doomed;
	const struct stock *stock;
};

/* What the indexes of one shelf say. */
struct stock {
	const struct shelf *shelf;
	struct names segments;
	ARRAY(struct kernel) kernels; /* in the end, the greatest of each digest, by digest */
	size_t distinct;
	uint64_t bytes, distinct_bytes, doomed;
	bool damaged;
	int64_t used; /* in nanoseconds */
	struct lease *lease;
};

struct stocks {
	struct stock *items;
	size_t count, capacity;
};

static void free_stocks(struct stocks *stocks)
{
	array_for_each(stock, stocks) {
		names_free(&stock->segments);
		free(stock->kernels.items);
	}
	free(stocks->items);
}

static int fail_for_memory(struct error *err)
{
	return error_errno(err, ENOMEM, "cannot choose the kernels to evict");
}

/* A time that lies ahead counts as now. */
static int64_t nanoseconds(struct timespec when)
{
	const time_t soon = time(NULL) + 1;

	return when.tv_sec < 0 ? 0 : (when.tv_sec < soon ? when.tv_sec : soon) * INT64_C(1000000000) + when.tv_nsec;
}

static int compare_greatest_first(const void *a, const void *b)
{
	const struct kernel *first = a, *second = b;
	const int order = entry_compare_digests(a, b);

	if (order || first->generation != second->generation)
		return order ? order : ORDER(second->generation, first->generation);
	if (first->tombstone != second->tombstone)
		return ORDER(second->tombstone, first->tombstone);
	return first->time != second->time ? ORDER(second->time, first->time) : ORDER(second->written, first->written);
}

static void drop_duplicates(struct stock *stock)
{
	struct kernel *kernels = stock->kernels.items;

	if (stock->kernels.count)
		qsort(kernels, stock->kernels.count, sizeof *kernels, compare_greatest_first);
	stock->distinct = stock->distinct_bytes = 0;
	array_for_each(kernel, &stock->kernels) {
		if (stock->distinct && !entry_compare_digests(&kernels[stock->distinct - 1], kernel))
			continue;
		stock->distinct_bytes += kernel->size;
		kernels[stock->distinct++] = *kernel;
	}
	stock->kernels.count = stock->distinct;
}

static bool is_ours(const struct cursor *cursor)
{
	return cursor->state == SEGMENT_SOUND || cursor->state == SEGMENT_DAMAGED;
}

static int read_index(void *context, struct cursor **cursor, struct error *err)
{
	cleanup_index struct index index = index_open(*cursor, 0);
	const int64_t written = nanoseconds((*cursor)->status.st_mtim);
	struct stock *stock = context;
	struct segment_item item;
	uint64_t items = 0;
	enum lookup found;

	lease_renew(stock->lease);
	if (!is_ours(*cursor))
		return 0;
	if (names_add(&stock->segments, (*cursor)->name) < 0)
		return fail_for_memory(err);
	for (; (found = index_next(&index, &item, err)) == LOOKUP_FOUND; items++) {
		struct kernel *kernel = array_add(&stock->kernels);

		if (!kernel)
			return fail_for_memory(err);
		*kernel = (struct kernel){ .digest = item.digest,
					   .generation = item.generation,
					   .time = item.time,
					   .written = written,
					   .size = item.length + SEGMENT_ITEM_SIZE,
					   .tombstone = item.tombstone,
					   .stock = stock };
	}
	stock->bytes += (uint64_t)(*cursor)->status.st_size;
	stock->damaged |= (*cursor)->state != SEGMENT_SOUND || items != (*cursor)->header.entries;
	if (stock->kernels.count > 2 * stock->distinct + 4096)
		drop_duplicates(stock);
	return found;
}

static bool is_same_build(const struct shelf *a, const struct shelf *b)
{
	return !strcmp(a->name, b->name) && !strcmp(last_use_key(a->build).digits, last_use_key(b->build).digits);
}

static int take_stock(const struct evict_request *request, struct stock *stock, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct snapshot snapshot = {
		.dir = &dir, .shelf = stock->shelf, .deadline = CLOCK_NEVER, .segment = read_index, .context = stock
	};
	struct timespec recorded;

	if (layout_open_shelf(request->store, stock->shelf, &dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (snapshot_take(&snapshot, err) < 0 ||
	    last_use_read(request->store, stock->shelf->name, stock->shelf->build, &recorded, err) < 0)
		return -1;
	drop_duplicates(stock);
	stock->used = is_same_build(stock->shelf, request->in_use) ? INT64_MAX : nanoseconds(recorded);
	array_for_each(kernel, &stock->kernels) {
		const int64_t saved = nanoseconds((struct timespec){ .tv_sec = kernel->time });

		if (!kernel->tombstone && saved > stock->used)
			stock->used = saved;
	}
	return 0;
}

static int compare_first_to_go(const void *a, const void *b)
{
	const struct kernel *first = *(struct kernel *const *)a, *second = *(struct kernel *const *)b;

	if (first->stock->used != second->stock->used)
		return ORDER(first->stock->used, second->stock->used);
	if (first->time != second->time)
		return ORDER(first->time, second->time);
	return first->written != second->written ? ORDER(first->written, second->written)
						 : entry_compare_digests(first, second);
}

static int doom(struct stocks *stocks, uint64_t keep, struct error *err)
{
	size_t count = 0;
	uint64_t bytes = 0;

	array_for_each(stock, stocks) {
		array_for_each(other, stocks)
			if (other->used > stock->used && is_same_build(stock->shelf, other->shelf))
				stock->used = other->used;
		count += stock->distinct;
		bytes += stock->distinct_bytes;
	}
	cleanup_free struct kernel **queue = calloc(count + 1, sizeof(struct kernel *));
	if (!queue)
		return fail_for_memory(err);
	count = 0;
	array_for_each(stock, stocks)
		array_for_each(kernel, &stock->kernels)
			if (!kernel->tombstone)
				queue[count++] = kernel;
	qsort(queue, count, sizeof(struct kernel *), compare_first_to_go);
	for (size_t i = 0; i < count && bytes > keep; i++) {
		queue[i]->doomed = true;
		stocks->items[queue[i]->stock - stocks->items].doomed++;
		bytes -= queue[i]->size;
	}
	return 0;
}

static bool is_doomed(const struct stock *stock, const struct segment_item *item)
{
	const struct kernel *kernel = stock->doomed ? bsearch(&item->digest, stock->kernels.items, stock->kernels.count,
							      sizeof *kernel, entry_compare_digests)
						    : NULL;

	return !item->tombstone && kernel && kernel->doomed && item->generation <= kernel->generation;
}

static bool leaves_nothing(const struct stock *stock)
{
	array_for_each(kernel, &stock->kernels)
		if (!kernel->doomed || kernel->generation >= MAY_HIDE_A_TOMBSTONE)
			return false;
	return !stock->damaged;
}

static int copy_survivors(const struct stock *stock, struct merge *merge, struct builder *builder, struct error *err)
{
	const struct cursor *at;
	enum lookup found;

	while ((found = merge_next(merge, &at, err)) == LOOKUP_FOUND) {
		struct entry entry = at->head.entry;

		lease_renew(stock->lease);
		if (is_doomed(stock, &at->item)) {
			if (entry.generation < MAY_HIDE_A_TOMBSTONE)
				continue;
			/* What was once forgotten must not come back from a seed or from a job that still has it. */
			entry.generation--;
			entry.tombstone = true;
			entry.record.value = (struct bytes){ 0 };
		}
		if (builder_add(builder, &entry, err) < 0)
			return -1;
	}
	return found == LOOKUP_FAILED ? -1 : builder_finish(builder, NULL, err);
}

/* Gives the survivors of some segments a segment of their own, and lists those of the first that can then go. As in a
 * repair, that includes damaged ones, which would otherwise hold their room for ever. */
static int rewrite(const struct store *store, const struct stock *stock, const struct dir *dir, size_t first,
		   struct names *replaced, struct error *err)
{
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;
	cleanup_builder struct builder builder = { 0 };
	cleanup_merge struct merge merge = { 0 };

	merge_init(&merge, stock->shelf, NULL);
	for (size_t i = first; i < stock->segments.count && i < first + MERGE_WIDTH; i++) {
		cleanup_cursor struct cursor *cursor = cursor_open(dir, stock->segments.items[i], stock->shelf, err);

		if (!cursor && err->code != ENOENT && err->code != ESTALE)
			return -1;
		if (!cursor || !is_ours(cursor))
			continue;
		if (merge_add(&merge, &cursor, err) < 0)
			return -1;
		if (names_add(replaced, stock->segments.items[i]) < 0)
			return fail_for_memory(err);
	}
	if (!replaced->count)
		return 0;
	if (temporary_open(&file, store, dir, TEMPORARY_COMPACTION, err) < 0 ||
	    builder_open(&builder, file.fd, dir->path, &merge.build, stock->shelf->file, err) < 0 ||
	    copy_survivors(stock, &merge, &builder, err) < 0)
		return -1;
	if (!builder.header.entries)
		return 0;
	if (temporary_seal(&file, err) < 0 ||
	    temporary_rename(&file, listing_merged_name(builder_size(&builder)).text, err) < 0)
		return -1;
	return store_sync_dir(dir, err);
}

static int remove_all(const struct dir *dir, const struct names *names, struct lease *lease, bool *removed_any,
		      struct error *err)
{
	array_for_each(name, names) {
		const enum removal_outcome removed = maintenance_remove(&(struct maintenance){ 0 }, dir, *name, 0, err);

		if (removed == REMOVAL_FAILED)
			return -1;
		*removed_any |= removed == REMOVAL_DONE;
		lease_renew(lease);
	}
	return 0;
}

static int thin(const struct store *store, const struct stock *stock, bool *changed, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;

	if (layout_open_shelf(store, stock->shelf, &dir, err) < 0)
		return -1;
	if (leaves_nothing(stock))
		return remove_all(&dir, &stock->segments, stock->lease, changed, err) < 0
			       ? -1
			       : sweep_empty_directories(store, stock->shelf, err);
	for (size_t first = 0; first < stock->segments.count; first += MERGE_WIDTH) {
		cleanup(names_free) struct names replaced = { 0 };

		if (rewrite(store, stock, &dir, first, &replaced, err) < 0 ||
		    remove_all(&dir, &replaced, stock->lease, changed, err) < 0)
			return -1;
	}
	return 0;
}

static void count_evictions(const struct evict_request *request, const struct stock *stock)
{
	struct usage_row row = { .time = time(NULL),
				 .job = request->job,
				 .uid = getuid(),
				 .build = last_use_key(stock->shelf->build),
				 .counts.evicted = stock->doomed };
	struct error ignored;

	text_copy(row.name, sizeof row.name, stock->shelf->name);
	usage_add(request->store, &row, 1, &ignored);
}

/* Shelves that go whole come first, as they make the room that rewriting the others needs. */
static int thin_all(const struct evict_request *request, const struct stocks *stocks, struct error *err)
{
	for (int whole = 1; whole >= 0; whole--) {
		array_for_each(stock, stocks) {
			const bool wasteful =
				stock->damaged || (stock->segments.count > 1 &&
						   stock->bytes - stock->bytes / WASTE_PART > stock->distinct_bytes);
			bool changed = false;

			if ((!stock->doomed && !wasteful) || leaves_nothing(stock) != whole)
				continue;
			if (thin(request->store, stock, &changed, err) < 0 && err->code != ENOENT &&
			    err->code != ESTALE)
				return -1;
			if (changed && stock->doomed)
				count_evictions(request, stock);
		}
	}
	return 0;
}

int evict(const struct evict_request *request, struct error *err)
{
	cleanup(free_stocks) struct stocks stocks = { .items = calloc(request->shelves->count + 1,
								      sizeof(struct stock)) };

	if (!stocks.items)
		return fail_for_memory(err);
	array_for_each(shelf, request->shelves) {
		struct stock *stock = &stocks.items[stocks.count++];

		*stock = (struct stock){ .shelf = shelf, .lease = request->lease };
		if (take_stock(request, stock, err) < 0)
			return err->code == ESTALE ? 0 : -1;
	}
	return doom(&stocks, request->keep, err) < 0 ? -1 : thin_all(request, &stocks, err);
}
