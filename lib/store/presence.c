#include "store/presence.h"

#include "store/index.h"

/* Reading through so many bytes between two hits is cheaper than another request to a file server. */
enum {
	BRIDGED_GAP = 128 << 10
};

struct hit {
	struct segment_item item;
	struct sought *sought;
};

struct hits {
	struct hit *items;
	size_t count, capacity;
};

static void free_hits(struct hits *hits)
{
	free(hits->items);
}

void presence_sort(struct search *search)
{
	if (search->count)
		qsort(search->items, search->count, sizeof *search->items, entry_compare_digests);
}

static struct sought *find(const struct search *search, struct digest digest)
{
	if (!search->count)
		return NULL;
	return bsearch(&digest, search->items, search->count, sizeof *search->items, entry_compare_digests);
}

const struct sought *presence_find(const struct search *search, struct digest digest)
{
	return find(search, digest);
}

static enum presence judge(const struct sought *sought, const struct segment_item *item)
{
	if (item->generation != sought->generation)
		return item->generation > sought->generation ? PRESENCE_LATER : PRESENCE_ABSENT;
	if (item->tombstone != sought->tombstone)
		return item->tombstone ? PRESENCE_LATER : PRESENCE_ABSENT;
	return PRESENCE_SAME;
}

static int add_hit(struct hits *hits, struct sought *sought, const struct segment_item *item, struct error *err)
{
	if (!sought || judge(sought, item) <= sought->presence)
		return 0;
	struct hit *hit = array_add(hits);
	if (!hit)
		return error_errno(err, ENOMEM, "cannot search the store");
	*hit = (struct hit){ *item, sought };
	return 0;
}

/* Goes through the shorter of the two lists, and looks each up in the other. */
static int collect_hits(struct search *search, struct cursor *cursor, struct hits *hits, struct error *err)
{
	cleanup_index struct index index = index_open(cursor, search->count);
	struct segment_item item;
	int found;

	if (cursor->header.entries <= search->count) {
		while ((found = index_next(&index, &item, err)) > 0)
			if (add_hit(hits, find(search, item.digest), &item, err) < 0)
				return -1;
		return found;
	}
	array_for_each(sought, search) {
		found = index_find(&index, sought->digest, &item, err);
		if (found < 0 || (found && add_hit(hits, sought, &item, err) < 0))
			return -1;
	}
	return 0;
}

static int compare_offsets(const void *a, const void *b)
{
	const uint64_t first = ((const struct hit *)a)->item.offset, second = ((const struct hit *)b)->item.offset;

	return (first > second) - (first < second);
}

static uint64_t end_of(const struct hit *hit)
{
	return hit->item.offset + hit->item.length;
}

int presence_search(struct search *search, struct cursor *cursor, struct error *err)
{
	cleanup(free_hits) struct hits hits = { 0 };

	if (collect_hits(search, cursor, &hits, err) < 0)
		return -1;
	if (hits.count)
		qsort(hits.items, hits.count, sizeof *hits.items, compare_offsets);
	for (size_t i = 0, last = 0; i < hits.count; i++) {
		const struct hit *hit = &hits.items[i];

		last = last > i ? last : i;
		while (last + 1 < hits.count &&
		       hits.items[last + 1].item.offset <= end_of(&hits.items[last]) + BRIDGED_GAP)
			last++;
		const int sound = cursor_confirm(cursor, &hit->item, end_of(&hits.items[last]), err);
		if (sound < 0)
			return -1;
		if (sound)
			hit->sought->presence = judge(hit->sought, &hit->item);
	}
	return 0;
}

size_t presence_count(const struct search *search, enum presence presence)
{
	size_t count = 0;

	array_for_each(sought, search)
		count += sought->presence == presence;
	return count;
}
