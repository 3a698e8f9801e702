#include "store/view.h"

#include "store/newest.h"
#include "store/retry.h"
#include "store/snapshot.h"
#include "util/clock.h"

enum {
	/* Less is read in seconds from the slowest store. */
	LARGE_BYTES = 4 << 20,
	SAMPLE_BYTES = 256 << 10,
	/* About what a node can take in, however quick the store is. */
	MOST_BYTES_A_MS = 100 << 10,
};

/* Layer 0 is the store, and the seeds follow. */
struct layer {
	const struct cursor *at; /* NULL at the end */
	bool dropped;		 /* a seed that could not be read */
};

struct view {
	const struct view_request *request;
	const struct view_visitor *visitor;
	size_t count;
	struct layer *layers;
	struct merge *merges;
	size_t culprit; /* the layer whose reading failed; `count` if the visitor did */
	struct newest newest;
	struct choice choice;
};

static void free_view(struct view *view)
{
	for (size_t i = 0; view->merges && i < view->count; i++)
		merge_free(&view->merges[i]);
	free(view->merges);
	free(view->layers);
	choice_free(&view->choice);
}

static void tell(const struct view *view, const char *text)
{
	if (view->visitor->damage)
		view->visitor->damage(view->visitor->context, text);
}

static void drop_seed(struct view *view, size_t layer, struct error *why)
{
	error_wrap(why, "a seed was skipped");
	tell(view, why->text);
	view->layers[layer].dropped = true;
}

static int advance(struct view *view, size_t layer, struct error *err)
{
	const enum lookup found = merge_next(&view->merges[layer], &view->layers[layer].at, err);

	if (found == LOOKUP_FAILED)
		view->culprit = layer;
	return found == LOOKUP_FAILED ? -1 : 0;
}

static const struct entry *entry_of(const struct view *view, size_t layer)
{
	return view->layers[layer].at ? &view->layers[layer].at->head.entry : NULL;
}

/* The highest layer among those that are at the first entry. */
static size_t first_layer(const struct view *view)
{
	size_t first = 0;

	for (size_t i = 1; i < view->count; i++)
		if (entry_of(view, i) &&
		    (!entry_of(view, first) || entry_compare(entry_of(view, i), entry_of(view, first)) < 0))
			first = i;
	return first;
}

static int pass_entry(struct view *view, size_t first, struct error *err)
{
	for (size_t i = first + 1; i < view->count; i++)
		if (entry_of(view, i) && !entry_compare(entry_of(view, i), entry_of(view, first)) &&
		    advance(view, i, err) < 0)
			return -1;
	return advance(view, first, err);
}

static int serve(void *context, const struct view_item *chosen, struct error *err)
{
	struct view *view = context;
	struct view_item item = *chosen;

	item.fits = item.served && newest_take(&view->newest, item.served);
	return view->visitor->item(view->visitor->context, &item, err);
}

static int open_layers(struct view *view, uint64_t *bytes, struct error *err)
{
	const struct view_request *request = view->request;

	for (size_t i = 0; i < view->count; i++) {
		merge_free(&view->merges[i]);
		merge_init(&view->merges[i], &request->shelf, request->scratch);
	}
	for (size_t i = 0; i < view->count; i++) {
		const struct store *store = i ? &request->seeds[i - 1] : request->store;

		if (store && !view->layers[i].dropped &&
		    snapshot_merge(store, &view->merges[i], i ? NULL : request->met, request->deadline, err) < 0) {
			view->culprit = i;
			return -1;
		}
		*bytes += view->merges[i].bytes;
	}
	return 0;
}

/* Times one read, in the largest segment, and tells from that whether all would be late. */
static bool measure_slowness(const struct view *view, uint64_t bytes)
{
	const struct cursor *largest = NULL;
	struct error ignored;

	for (size_t layer = 0; layer < view->count; layer++)
		for (size_t i = 0; i < view->merges[layer].count; i++)
			if (!largest || view->merges[layer].heap[i].cursor->status.st_size > largest->status.st_size)
				largest = view->merges[layer].heap[i].cursor;

	cleanup_free void *sample = largest && bytes > LARGE_BYTES ? malloc(SAMPLE_BYTES) : NULL;
	if (!sample)
		return false;

	const int64_t start = clock_us();
	cursor_read(largest, sample, SAMPLE_BYTES, (uint64_t)largest->status.st_size / 2, &ignored);

	const int64_t expected_ms =
		(clock_us() - start) * (int64_t)(bytes / SAMPLE_BYTES) / 1000 + (int64_t)(bytes / MOST_BYTES_A_MS);
	return clock_ms() + 3 * expected_ms > view->request->deadline;
}

static int serve_newest(void *context, const struct entry *entry, size_t layer, struct error *err)
{
	const struct view_visitor *visitor = ((const struct view *)context)->visitor;
	const struct view_item item = {
		.key = entry->record.key, .served = entry, .generation = layer ? 0 : entry->generation, .fits = true
	};

	return visitor->item(visitor->context, &item, err);
}

static enum newest_outcome try_newest_first(struct view *view, uint64_t bytes, uint64_t limit, struct error *err)
{
	struct newest_visitor visitor = { .entry = serve_newest, .context = view };
	uint64_t *unread = view->request->unread;

	if (!unread || !files_traits(view->request->shelf.file)->holds_kernels)
		return NEWEST_UNREAD;
	*unread = 0;
	if (limit >= bytes && !measure_slowness(view, bytes))
		return NEWEST_UNREAD;

	const enum newest_outcome result = newest_read(view->merges, view->count, limit, &visitor, &view->culprit, err);
	*unread = result == NEWEST_READ ? visitor.left_out : 0;
	return result;
}

static int read_once(struct view *view, struct error *err)
{
	uint64_t bytes = 0, limit = UINT64_MAX;

	view->culprit = view->count;
	choice_free(&view->choice);
	view->choice = choice_for(files_kind(view->request->shelf.file), view->request->switches, serve, view);
	if (open_layers(view, &bytes, err) < 0 ||
	    (view->visitor->begin && view->visitor->begin(view->visitor->context, bytes, &limit, err) < 0))
		return -1;

	const enum newest_outcome read = try_newest_first(view, bytes, limit, err);

	if (read != NEWEST_UNREAD)
		return read == NEWEST_FAILED ? -1 : 0;
	view->newest = newest_all(limit);
	if (limit < bytes && newest_plan(&view->newest, view->merges, view->count,
					 !view->request->switches || *view->request->switches, &view->culprit, err) < 0)
		return -1;
	for (size_t i = 0; i < view->count; i++)
		if (advance(view, i, err) < 0)
			return -1;
	for (size_t first = first_layer(view); entry_of(view, first); first = first_layer(view)) {
		const struct entry *entry = entry_of(view, first);

		if (choice_add(&view->choice, entry, first ? 0 : entry->generation, err) < 0 ||
		    pass_entry(view, first, err) < 0)
			return -1;
	}
	return choice_end(&view->choice, err);
}

int view_read(const struct view_request *request, const struct view_visitor *visitor, struct error *err)
{
	cleanup(free_view) struct view view = { .request = request,
						.visitor = visitor,
						.count = request->seed_count + 1 };
	unsigned attempts = 0;

	view.layers = calloc(view.count, sizeof *view.layers);
	view.merges = calloc(view.count, sizeof *view.merges);
	if (!view.layers || !view.merges)
		return error_errno(err, ENOMEM, "cannot read %s", request->shelf.file);

	while (read_once(&view, err) < 0) {
		if (view.culprit == view.count)
			return -1;
		if (err->code == ESTALE && retry_again(&attempts, request->deadline))
			continue;
		if (!view.culprit)
			return -1;
		drop_seed(&view, view.culprit, err);
	}
	for (size_t i = 0; i < view.count; i++) {
		merge_stop(&view.merges[i]);
		array_for_each(fault, &view.merges[i].faults)
			tell(&view, *fault);
	}
	return 0;
}
