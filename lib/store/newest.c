#include "store/newest.h"

#include "store/index.h"
#include "util/number.h"

enum {
	FIRST_BATCH_BYTES = 512 << 10,
	BATCH_GROWTH = 4
};

/* An entry that is to be read. */
struct pick {
	struct segment_item item;
	const struct walker *walker;
};

struct walker {
	struct index index;
	struct segment_item item;
	size_t layer;
	bool ended;
};

struct moment {
	int64_t time;
	uint64_t bytes;
};

struct census {
	ARRAY(struct walker) walkers;
	ARRAY(struct moment) moments;
	ARRAY(struct pick) picks;
	size_t coalesce_at;
	size_t *culprit;
};

static void free_census(struct census *census)
{
	array_for_each(walker, &census->walkers)
		index_free(&walker->index);
	free(census->walkers.items);
	free(census->moments.items);
	free(census->picks.items);
}

static int fail_for_memory(struct error *err)
{
	return error_errno(err, ENOMEM, "cannot choose the newest entries");
}

static int step(struct census *census, struct walker *walker, struct error *err)
{
	const enum lookup found = index_next(&walker->index, &walker->item, err);

	walker->ended = found != LOOKUP_FOUND;
	if (found == LOOKUP_FAILED)
		*census->culprit = walker->layer;
	return found == LOOKUP_FAILED ? -1 : 0;
}

/* By digest; then the one that a merge would serve comes first, as far as an index can tell. */
static bool precedes(const struct walker *a, const struct walker *b)
{
	const int order = segment_compare_items(&a->item, &b->item);

	if (order)
		return order < 0;
	if (a->layer != b->layer)
		return a->layer < b->layer;
	if (a->item.generation != b->item.generation)
		return a->item.generation > b->item.generation;
	return a->item.tombstone != b->item.tombstone ? a->item.tombstone : a->item.time < b->item.time;
}

static enum lookup next_winner(struct census *census, struct pick *winner, struct error *err)
{
	const struct walker *first = NULL;

	array_for_each(walker, &census->walkers)
		if (!walker->ended && (!first || precedes(walker, first)))
			first = walker;
	if (!first)
		return LOOKUP_NONE;
	*winner = (struct pick){ first->item, first };
	array_for_each(walker, &census->walkers)
		if (!walker->ended && !segment_compare_items(&walker->item, &winner->item) &&
		    step(census, walker, err) < 0)
			return LOOKUP_FAILED;
	return LOOKUP_FOUND;
}

static int compare_latest_first(const void *a, const void *b)
{
	return ORDER(((const struct moment *)b)->time, ((const struct moment *)a)->time);
}

/* Entries come in batches of one time, so this keeps the memory far below an item for each. */
static void coalesce(struct census *census)
{
	struct moment *moments = census->moments.items;
	size_t kept = 0;

	array_sort(&census->moments, compare_latest_first);
	array_for_each(moment, &census->moments) {
		if (kept && moments[kept - 1].time == moment->time)
			moments[kept - 1].bytes += moment->bytes;
		else
			moments[kept++] = *moment;
	}
	census->moments.count = kept;
	census->coalesce_at = 2 * kept + 4096;
}

static int open_walkers(struct census *census, struct merge *layers, size_t count, struct error *err)
{
	for (size_t layer = 0; layer < count; layer++) {
		for (size_t i = 0; i < layers[layer].count; i++) {
			struct walker *walker = array_add(&census->walkers);

			if (!walker)
				return fail_for_memory(err);
			walker->index = index_open(layers[layer].heap[i].cursor, 0);
			walker->layer = layer;
			if (step(census, walker, err) < 0)
				return -1;
		}
	}
	return 0;
}

int newest_plan(struct newest *newest, struct merge *layers, size_t count, bool switched, size_t *culprit,
		struct error *err)
{
	cleanup(free_census) struct census census = { .culprit = culprit };
	uint64_t limit = newest->left;
	struct pick pick;
	enum lookup found;

	if (open_walkers(&census, layers, count, err) < 0)
		return -1;
	while ((found = next_winner(&census, &pick, err)) == LOOKUP_FOUND) {
		const struct segment_item item = pick.item;
		const uint64_t size = (uint64_t)item.length - SEGMENT_HEAD_SIZE;

		if (item.tombstone || (item.switched && !switched) || size > limit)
			continue;
		if (!array_push(&census.moments, (struct moment){ item.time, size }))
			return fail_for_memory(err);
		if (census.moments.count >= census.coalesce_at)
			coalesce(&census);
	}
	coalesce(&census);
	array_for_each(moment, &census.moments) {
		if (moment->bytes > limit) {
			newest->oldest = moment->time;
			newest->left_then = limit;
			break;
		}
		limit -= moment->bytes;
	}
	return found;
}

static int compare_newest_first(const void *a, const void *b)
{
	const struct pick *first = a, *second = b;

	if (first->item.time != second->item.time)
		return first->item.time < second->item.time ? 1 : -1;
	if (first->walker != second->walker)
		return first->walker < second->walker ? -1 : 1;
	return ORDER(first->item.offset, second->item.offset);
}

static int pick_entries(struct census *census, uint64_t limit, uint64_t *left_out, struct error *err)
{
	struct pick winner;
	size_t kept = 0;
	enum lookup found;

	while ((found = next_winner(census, &winner, err)) == LOOKUP_FOUND)
		if (!winner.item.tombstone && !array_push(&census->picks, winner))
			return fail_for_memory(err);
	array_sort(&census->picks, compare_newest_first);
	array_for_each(pick, &census->picks) {
		const uint64_t size = (uint64_t)pick->item.length - SEGMENT_HEAD_SIZE;

		if (size > limit)
			continue;
		limit -= size;
		census->picks.items[kept++] = *pick;
	}
	*left_out = census->picks.count - kept;
	census->picks.count = kept;
	return found;
}

struct delivery {
	const struct newest_visitor *visitor;
	size_t layer;
	bool visitor_failed;
};

static int deliver(void *context, const struct cursor *at, struct error *err)
{
	struct delivery *delivery = context;

	delivery->visitor_failed =
		delivery->visitor->entry(delivery->visitor->context, &at->head.entry, delivery->layer, err) < 0;
	return delivery->visitor_failed ? -1 : 0;
}

static int read_batch(const struct census *census, const struct pick *first, const struct pick *end,
		      const struct newest_visitor *visitor, struct error *err)
{
	array_for_each(walker, &census->walkers) {
		struct delivery delivery = { .visitor = visitor, .layer = walker->layer };
		cleanup_items struct items items = { 0 };

		for (const struct pick *pick = first; pick < end; pick++)
			if (pick->walker == walker && items_add(&items, &pick->item, err) < 0)
				return -1;
		if (items_read(&items, walker->index.cursor, deliver, &delivery, err) == 0)
			continue;
		if (!delivery.visitor_failed)
			*census->culprit = walker->layer;
		return -1;
	}
	return 0;
}

enum newest_outcome newest_read(struct merge *layers, size_t count, uint64_t limit, struct newest_visitor *visitor,
				size_t *culprit, struct error *err)
{
	cleanup(free_census) struct census census = { .culprit = culprit };
	uint64_t batch_bytes = FIRST_BATCH_BYTES;

	if (open_walkers(&census, layers, count, err) < 0 || pick_entries(&census, limit, &visitor->left_out, err) < 0)
		return NEWEST_FAILED;
	array_for_each(walker, &census.walkers)
		if (walker->index.cursor->state == SEGMENT_DAMAGED)
			return NEWEST_UNREAD;
	for (size_t first = 0, end = 0; first < census.picks.count; first = end, batch_bytes *= BATCH_GROWTH) {
		for (uint64_t bytes = 0; end < census.picks.count && bytes < batch_bytes;)
			bytes += census.picks.items[end++].item.length;
		if (read_batch(&census, census.picks.items + first, census.picks.items + end, visitor, err) < 0)
			return NEWEST_FAILED;
	}
	return NEWEST_READ;
}

bool newest_take(struct newest *newest, const struct entry *entry)
{
	const uint64_t size = entry->record.key.size + entry->record.value.size;
	const bool borderline = entry->origin.time == newest->oldest;

	if (entry->origin.time < newest->oldest || (borderline && size > newest->left_then) || size > newest->left)
		return false;
	newest->left -= size;
	newest->left_then -= borderline ? size : 0;
	return true;
}
