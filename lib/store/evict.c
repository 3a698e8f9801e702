#include "store/evict.h"

#include <time.h>

#include "store/index.h"
#include "store/listing.h"
#include "store/snapshot.h"
#include "store/sweep.h"
#include "store/temporary.h"
#include "store/usage.h"
#include "util/clock.h"
#include "util/number.h"

enum {
	/* A tombstone is of generation 2 at least, and a merge drops it for an entry above it. */
	MAY_HIDE_A_TOMBSTONE = 3,
	/* A shelf that loses no kernel is still merged if so large a part of it is duplicates. */
	WASTE_PART = 16,
};

struct candidate {
	struct digest digest;
	uint64_t generation;
	int64_t time;
	int64_t written; /* in nanoseconds, by its segment; it orders the kernels of one second */
	uint32_t size;
	bool tombstone, doomed;
	const struct content *content;
};

/* What the indexes of one shelf say. */
struct content {
	const struct shelf *shelf;
	struct names segments;
	ARRAY(struct candidate) kernels; /* in the end, the greatest of each digest, by digest */
	size_t distinct;
	uint64_t bytes, distinct_bytes, doomed;
	bool damaged;
	int64_t used; /* in nanoseconds */
	struct lease *lease;
};

struct contents {
	struct content *items;
	size_t count, capacity;
};

static void free_contents(struct contents *contents)
{
	array_for_each(content, contents) {
		names_free(&content->segments);
		free(content->kernels.items);
	}
	free(contents->items);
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
	const struct candidate *first = a, *second = b;
	const int order = entry_compare_digests(a, b);

	if (order || first->generation != second->generation)
		return order ? order : ORDER(second->generation, first->generation);
	if (first->tombstone != second->tombstone)
		return ORDER(second->tombstone, first->tombstone);
	return first->time != second->time ? ORDER(second->time, first->time) : ORDER(second->written, first->written);
}

static void drop_duplicates(struct content *content)
{
	struct candidate *kernels = content->kernels.items;

	array_sort(&content->kernels, compare_greatest_first);
	content->distinct = content->distinct_bytes = 0;
	array_for_each(kernel, &content->kernels) {
		if (content->distinct && !entry_compare_digests(&kernels[content->distinct - 1], kernel))
			continue;
		content->distinct_bytes += kernel->size;
		kernels[content->distinct++] = *kernel;
	}
	content->kernels.count = content->distinct;
}

static bool is_ours(const struct cursor *cursor)
{
	return cursor->state == SEGMENT_SOUND || cursor->state == SEGMENT_DAMAGED;
}

static int read_index(void *context, struct cursor **cursor, struct error *err)
{
	cleanup_index struct index index = index_open(*cursor, 0);
	const int64_t written = nanoseconds((*cursor)->status.st_mtim);
	struct content *content = context;
	struct segment_item item;
	uint64_t items = 0;
	enum lookup found;

	lease_renew(content->lease);
	if (!is_ours(*cursor))
		return 0;
	if (names_add(&content->segments, (*cursor)->name) < 0)
		return fail_for_memory(err);
	for (; (found = index_next(&index, &item, err)) == LOOKUP_FOUND; items++) {
		struct candidate *kernel = array_add(&content->kernels);

		if (!kernel)
			return fail_for_memory(err);
		*kernel = (struct candidate){ .digest = item.digest,
					      .generation = item.generation,
					      .time = item.time,
					      .written = written,
					      .size = item.length + SEGMENT_ITEM_SIZE,
					      .tombstone = item.tombstone,
					      .content = content };
	}
	content->bytes += (uint64_t)(*cursor)->status.st_size;
	content->damaged |= (*cursor)->state != SEGMENT_SOUND || items != (*cursor)->header.entries;
	if (content->kernels.count > 2 * content->distinct + 4096)
		drop_duplicates(content);
	return found;
}

static bool is_same_build(const struct shelf *a, const struct shelf *b)
{
	return !strcmp(a->name, b->name) && !strcmp(last_use_key(a->build).digits, last_use_key(b->build).digits);
}

static int read_indexes(const struct evict_request *request, struct content *content, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct snapshot snapshot = {
		.dir = &dir, .shelf = content->shelf, .deadline = CLOCK_NEVER, .segment = read_index, .context = content
	};
	struct timespec recorded;

	if (layout_open_shelf(request->store, content->shelf, &dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (snapshot_take(&snapshot, err) < 0 ||
	    last_use_read(request->store, content->shelf->name, content->shelf->build, &recorded, err) < 0)
		return -1;
	drop_duplicates(content);
	content->used = is_same_build(content->shelf, request->in_use) ? INT64_MAX : nanoseconds(recorded);
	array_for_each(kernel, &content->kernels) {
		const int64_t saved = nanoseconds((struct timespec){ .tv_sec = kernel->time });

		if (!kernel->tombstone && saved > content->used)
			content->used = saved;
	}
	return 0;
}

static int compare_first_to_go(const void *a, const void *b)
{
	const struct candidate *first = *(struct candidate *const *)a, *second = *(struct candidate *const *)b;

	if (first->content->used != second->content->used)
		return ORDER(first->content->used, second->content->used);
	if (first->time != second->time)
		return ORDER(first->time, second->time);
	return first->written != second->written ? ORDER(first->written, second->written)
						 : entry_compare_digests(first, second);
}

static int doom(struct contents *contents, uint64_t keep, struct error *err)
{
	size_t count = 0;
	uint64_t bytes = 0;

	array_for_each(content, contents) {
		array_for_each(other, contents)
			if (other->used > content->used && is_same_build(content->shelf, other->shelf))
				content->used = other->used;
		count += content->distinct;
		bytes += content->distinct_bytes;
	}
	cleanup_free struct candidate **queue = calloc(count + 1, sizeof(struct candidate *));
	if (!queue)
		return fail_for_memory(err);
	count = 0;
	array_for_each(content, contents)
		array_for_each(kernel, &content->kernels)
			if (!kernel->tombstone)
				queue[count++] = kernel;
	qsort(queue, count, sizeof(struct candidate *), compare_first_to_go);
	for (size_t i = 0; i < count && bytes > keep; i++) {
		queue[i]->doomed = true;
		contents->items[queue[i]->content - contents->items].doomed++;
		bytes -= queue[i]->size;
	}
	return 0;
}

static bool is_doomed(const struct content *content, const struct segment_item *item)
{
	const struct candidate *kernel =
		content->doomed ? bsearch(&item->digest, content->kernels.items, content->kernels.count, sizeof *kernel,
					  entry_compare_digests)
				: NULL;

	return !item->tombstone && kernel && kernel->doomed && item->generation <= kernel->generation;
}

static bool leaves_nothing(const struct content *content)
{
	array_for_each(kernel, &content->kernels)
		if (!kernel->doomed || kernel->generation >= MAY_HIDE_A_TOMBSTONE)
			return false;
	return !content->damaged;
}

static int copy_survivors(const struct content *content, struct merge *merge, struct builder *builder,
			  struct error *err)
{
	const struct cursor *at;
	enum lookup found;

	while ((found = merge_next(merge, &at, err)) == LOOKUP_FOUND) {
		struct entry entry = at->head.entry;

		lease_renew(content->lease);
		if (is_doomed(content, &at->item)) {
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
static int rewrite(const struct store *store, const struct content *content, const struct dir *dir, size_t first,
		   struct names *replaced, struct error *err)
{
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;
	cleanup_builder struct builder builder = { 0 };
	cleanup_merge struct merge merge = { 0 };

	merge_init(&merge, content->shelf, NULL);
	for (size_t i = first; i < content->segments.count && i < first + MERGE_WIDTH; i++) {
		cleanup_cursor struct cursor *cursor =
			cursor_open(dir, content->segments.items[i], content->shelf, err);

		if (!cursor && err->code != ENOENT && err->code != ESTALE)
			return -1;
		if (!cursor || !is_ours(cursor))
			continue;
		if (merge_add(&merge, &cursor, err) < 0)
			return -1;
		if (names_add(replaced, content->segments.items[i]) < 0)
			return fail_for_memory(err);
	}
	if (!replaced->count)
		return 0;
	if (temporary_open(&file, store, dir, TEMPORARY_COMPACTION, err) < 0 ||
	    builder_open(&builder, file.fd, dir->path, &merge.build, content->shelf->file, err) < 0 ||
	    copy_survivors(content, &merge, &builder, err) < 0)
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

static int thin(const struct store *store, const struct content *content, bool *changed, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;

	if (layout_open_shelf(store, content->shelf, &dir, err) < 0)
		return -1;
	if (leaves_nothing(content))
		return remove_all(&dir, &content->segments, content->lease, changed, err) < 0
			       ? -1
			       : sweep_empty_directories(store, content->shelf, err);
	for (size_t first = 0; first < content->segments.count; first += MERGE_WIDTH) {
		cleanup(names_free) struct names replaced = { 0 };

		if (rewrite(store, content, &dir, first, &replaced, err) < 0 ||
		    remove_all(&dir, &replaced, content->lease, changed, err) < 0)
			return -1;
	}
	return 0;
}

static void count_evictions(const struct evict_request *request, const struct content *content)
{
	struct usage_row row = { .time = time(NULL),
				 .job = request->job,
				 .uid = getuid(),
				 .build = last_use_key(content->shelf->build),
				 .counts.evicted = content->doomed };
	struct error ignored;

	text_copy(row.name, sizeof row.name, content->shelf->name);
	usage_add(request->store, &row, 1, &ignored);
}

/* Shelves that go whole come first, as they make the room that rewriting the others needs. */
static int thin_all(const struct evict_request *request, const struct contents *contents, struct error *err)
{
	for (int whole = 1; whole >= 0; whole--) {
		array_for_each(content, contents) {
			const bool wasteful = content->damaged ||
					      (content->segments.count > 1 &&
					       content->bytes - content->bytes / WASTE_PART > content->distinct_bytes);
			bool changed = false;

			if ((!content->doomed && !wasteful) || leaves_nothing(content) != whole)
				continue;
			if (thin(request->store, content, &changed, err) < 0 && err->code != ENOENT &&
			    err->code != ESTALE)
				return -1;
			if (changed && content->doomed)
				count_evictions(request, content);
		}
	}
	return 0;
}

int evict(const struct evict_request *request, struct error *err)
{
	cleanup(free_contents) struct contents contents = { .items = calloc(request->shelves->count + 1,
									    sizeof(struct content)) };

	if (!contents.items)
		return fail_for_memory(err);
	array_for_each(shelf, request->shelves) {
		struct content *content = &contents.items[contents.count++];

		*content = (struct content){ .shelf = shelf, .lease = request->lease };
		if (read_indexes(request, content, err) < 0)
			return err->code == ESTALE ? 0 : -1;
	}
	return doom(&contents, request->keep, err) < 0 ? -1 : thin_all(request, &contents, err);
}
