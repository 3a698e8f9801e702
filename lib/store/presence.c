#include "store/presence.h"

#include "miopen/kinds.h"
#include "store/index.h"

int presence_add(struct search *search, const struct cursor *at, struct error *err)
{
	const struct bytes value = at->head.entry.record.value;
	struct sought *sought = array_add(search);

	if (!sought)
		return error_errno(err, ENOMEM, "cannot read %s", at->path);
	*sought = (struct sought){ .digest = at->item.digest,
				   .generation = at->item.generation,
				   .tombstone = at->item.tombstone };
	if (kind_traits(search->kind)->holds_kernels || !value.size)
		return 0;
	/* Of the exact size, as there may be very many. */
	sought->value = (struct buffer){ .data = malloc(value.size), .size = value.size, .capacity = value.size };
	if (!sought->value.data)
		return error_errno(err, ENOMEM, "cannot read %s", at->path);
	memcpy(sought->value.data, value.data, value.size);
	return 0;
}

void presence_free(struct search *search)
{
	array_for_each(sought, search)
		buffer_free(&sought->value);
	free(search->items);
}

void presence_sort(struct search *search)
{
	array_sort(search, entry_compare_digests);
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

/* As far as an index can tell. */
static enum presence judge(const struct sought *sought, const struct segment_item *item)
{
	if (item->generation != sought->generation)
		return item->generation > sought->generation ? PRESENCE_LATER : PRESENCE_ABSENT;
	if (item->tombstone != sought->tombstone)
		return item->tombstone ? PRESENCE_LATER : PRESENCE_ABSENT;
	return PRESENCE_SAME;
}

/* Between two live records of one generation, the order of a merge decides. */
static enum presence judge_values(enum file_kind kind, const struct sought *sought, const struct entry *stored)
{
	struct entry ours = *stored;

	ours.record.value = buffer_bytes(&sought->value);
	const int rank = entry_rank(kind, &ours, stored);
	if (kind_traits(kind)->is_tuning)
		return rank > 0 ? PRESENCE_ABSENT : rank < 0 ? PRESENCE_OUTRANKED : PRESENCE_SAME;
	/* Or of a thousand nodes that time one search, every one that was lucky would add a copy. */
	return rank > 0 && record_changed(kind, &ours.record, record_summarize(kind, &stored->record)) ? PRESENCE_ABSENT
												       : PRESENCE_SAME;
}

static int settle(void *context, const struct cursor *at, struct error *err)
{
	const struct search *search = context;
	struct sought *sought = find(search, at->item.digest);
	enum presence presence = judge(sought, &at->item);

	(void)err;
	if (presence == PRESENCE_SAME && !kind_traits(search->kind)->holds_kernels && !sought->tombstone)
		presence = judge_values(search->kind, sought, &at->head.entry);
	if (presence > sought->presence)
		sought->presence = presence;
	return 0;
}

/* Adds the item if its entry could raise the presence. */
static int add_hit(const struct search *search, struct items *hits, const struct sought *sought,
		   const struct segment_item *item, struct error *err)
{
	if (!sought)
		return 0;

	const enum presence promised = judge(sought, item);
	const bool may_outrank = promised == PRESENCE_SAME && kind_traits(search->kind)->is_tuning;
	return (may_outrank ? PRESENCE_OUTRANKED : promised) > sought->presence ? items_add(hits, item, err) : 0;
}

/* Goes through the shorter of the two lists, and looks each up in the other. */
static int collect_hits(struct search *search, struct cursor *cursor, struct items *hits, struct error *err)
{
	cleanup_index struct index index = index_open(cursor, search->count);
	struct segment_item item;
	enum lookup found;

	if (cursor->header.entries <= search->count) {
		while ((found = index_next(&index, &item, err)) == LOOKUP_FOUND)
			if (add_hit(search, hits, find(search, item.digest), &item, err) < 0)
				return -1;
		return found;
	}
	array_for_each(sought, search) {
		found = index_find(&index, sought->digest, &item, err);
		if (found == LOOKUP_FAILED || (found == LOOKUP_FOUND && add_hit(search, hits, sought, &item, err) < 0))
			return -1;
	}
	return 0;
}

int presence_search(struct search *search, struct cursor *cursor, struct error *err)
{
	cleanup_items struct items hits = { 0 };

	if (collect_hits(search, cursor, &hits, err) < 0)
		return -1;
	return items_read(&hits, cursor, settle, search, err);
}

size_t presence_count(const struct search *search, enum presence presence)
{
	size_t count = 0;

	array_for_each(sought, search)
		count += sought->presence == presence;
	return count;
}
