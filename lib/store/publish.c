#include "store/publish.h"

#include "store/compact.h"
#include "store/place.h"
#include "store/presence.h"
#include "store/retry.h"
#include "store/room.h"
#include "store/snapshot.h"
#include "util/clock.h"
#include "util/text.h"

#define SOURCE "a local segment"

/* Missing a segment costs only duplicates, so the search must leave time for the writing. */
enum {
	SEARCH_PATIENCE_MS = 2000
};

struct publication {
	const struct publish_request *request;
	struct publish_result *result;
	struct search search;
};

/* What is left to add, as a local segment. */
struct draft {
	int fd;
	struct segment_name name;
	uint64_t size, entries, tombstones;
};

static void free_publication(struct publication *publication)
{
	free(publication->search.items);
}

static void close_draft(struct draft *draft)
{
	close_fd(&draft->fd);
}

static int find_shelf(const struct publish_request *request, struct shelf *shelf, struct error *err)
{
	struct shelf_path path;

	if (!text_copy(shelf->name, sizeof shelf->name, request->name))
		return error_set(err, EINVAL, "\"%s\" is too long to name a cache", request->name);
	for (size_t i = 0; i < request->source_count; i++) {
		cleanup_cursor struct cursor *cursor = cursor_open_fd(request->sources[i], SOURCE, NULL, err);

		if (!cursor)
			return -1;
		if (cursor->has_header) {
			text_copy(shelf->file, sizeof shelf->file, cursor->header.file);
			text_copy(shelf->build, sizeof shelf->build, cursor->header.build.id);
			return layout_spell(shelf, &path, err);
		}
	}
	return error_set(err, EBADMSG, "cannot add to %s: the local copy of the new entries is damaged",
			 request->store->root.path);
}

static int open_sources(const struct publication *publication, struct merge *merge, struct error *err)
{
	const struct publish_request *request = publication->request;

	merge_init(merge, &publication->result->shelf, request->scratch);
	for (size_t i = 0; i < request->source_count; i++) {
		struct cursor *cursor = cursor_open_fd(request->sources[i], SOURCE, &merge->shelf, err);

		if (!cursor || merge_add(merge, &cursor, err) < 0)
			return -1;
	}
	return 0;
}

static int list_entries(struct publication *publication, struct error *err)
{
	cleanup_merge struct merge merge = { 0 };
	const struct cursor *at;
	int found;

	if (open_sources(publication, &merge, err) < 0)
		return -1;
	while ((found = merge_next(&merge, &at, err)) > 0) {
		struct sought *sought = array_add(&publication->search);

		if (!sought)
			return error_errno(err, ENOMEM, "cannot read " SOURCE);
		*sought = (struct sought){ at->item.digest, at->item.generation, at->item.tombstone, PRESENCE_ABSENT };
	}
	publication->result->damaged = merge.faults.count;
	presence_sort(&publication->search);
	return found;
}

static int search_segment(void *search, struct cursor **cursor, struct error *err)
{
	return presence_search(search, *cursor, err);
}

/* Leaves `dir` closed if there is no shelf. */
static int search_shelf(struct publication *publication, struct dir *dir, size_t *segments, struct error *err)
{
	const struct publish_request *request = publication->request;
	const int64_t soon = clock_ms() + SEARCH_PATIENCE_MS;
	struct snapshot snapshot = { .dir = dir,
				     .shelf = &publication->result->shelf,
				     .hasty = true,
				     .deadline = soon < request->deadline ? soon : request->deadline,
				     .segment = search_segment,
				     .context = &publication->search };

	array_for_each(sought, &publication->search)
		sought->presence = PRESENCE_ABSENT;
	if (layout_open_shelf(request->store, snapshot.shelf, dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (snapshot_take(&snapshot, err) < 0)
		return -1;
	*segments = snapshot.listed;
	return 0;
}

static int write_draft(const struct publication *publication, struct draft *draft, struct error *err)
{
	const struct dir *scratch = publication->request->scratch;
	cleanup_builder struct builder builder = { 0 };
	cleanup_merge struct merge merge = { 0 };
	const struct cursor *at;
	int found;

	draft->fd = fs_open_scratch(scratch, err);
	if (draft->fd < 0 || open_sources(publication, &merge, err) < 0 ||
	    builder_open(&builder, draft->fd, scratch->path, &merge.build, merge.shelf.file, err) < 0)
		return -1;
	while ((found = merge_next(&merge, &at, err)) > 0) {
		const struct sought *sought = presence_find(&publication->search, at->item.digest);

		if (sought && sought->presence == PRESENCE_ABSENT && sought->generation == at->item.generation &&
		    builder_add(&builder, &at->head.entry, err) < 0)
			return -1;
	}
	if (found < 0 || builder_finish(&builder, &draft->name, err) < 0)
		return -1;
	draft->size = builder_size(&builder);
	draft->entries = builder.header.entries;
	draft->tombstones = builder.header.tombstones;
	if (draft->entries != presence_count(&publication->search, PRESENCE_ABSENT))
		return error_set(err, EIO, SOURCE " changed while it was being read");
	return 0;
}

static struct room_request room_for(const struct publication *publication, const struct draft *draft)
{
	return (struct room_request){ .store = publication->request->store,
				      .shelf = &publication->result->shelf,
				      .segment = &draft->name,
				      .size = draft->size,
				      .only_tombstones = draft->tombstones == draft->entries,
				      .max_store = publication->request->max_store,
				      .scratch = publication->request->scratch };
}

/* Whether the file that has the draft's name holds all of its entries: 1, 0 or -1. */
static int check_twin(struct publication *publication, const struct dir *dir, const char *name, struct error *err)
{
	cleanup_cursor struct cursor *cursor = cursor_open(dir, name, &publication->result->shelf, err);

	if (!cursor)
		return err->code == EINVAL ? 0 : -1;
	if (presence_search(&publication->search, cursor, err) < 0)
		return -1;
	return !presence_count(&publication->search, PRESENCE_ABSENT);
}

/* Returns 1 if the draft was added, 0 if another writer had added the same, or -1. */
static int place_draft(struct publication *publication, const struct dir *dir, const struct draft *draft,
		       struct error *err)
{
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;

	if (place_open(&file, publication->request->store, dir, TEMPORARY_PLAIN, err) < 0)
		return -1;
	if (fs_copy_range(file.fd, draft->fd, 0, draft->size) < 0)
		return error_at(err, errno, "cannot write a segment in", dir, NULL);
	if (place_seal(&file, err) < 0)
		return -1;
	if (place_claim(&file, draft->name.text, err) == 0)
		return 1;
	if (err->code != EEXIST)
		return -1;

	const int sound = check_twin(publication, dir, draft->name.text, err);
	if (sound)
		return sound < 0 ? -1 : 0;
	return place_rename(&file, segment_random_name().text, err) < 0 ? -1 : 1;
}

static int attempt(struct publication *publication, struct error *err)
{
	const struct publish_request *request = publication->request;
	struct publish_result *result = publication->result;
	cleanup(close_draft) struct draft draft = { .fd = -1 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	size_t segments = 0;
	int added = 0;

	if (search_shelf(publication, &dir, &segments, err) < 0)
		return -1;
	if (presence_count(&publication->search, PRESENCE_ABSENT)) {
		if (write_draft(publication, &draft, err) < 0)
			return -1;
		const struct room_request room = room_for(publication, &draft);
		if (room_admit(&room, err) < 0)
			return -1;
		/* Whoever adds a shelf's first segment has synced the directories above it. */
		if (!segments) {
			dir_close(&dir);
			if (layout_make_shelf(request->store, &result->shelf, &dir, err) < 0)
				return -1;
		}
		added = place_draft(publication, &dir, &draft, err);
	}
	/* Also for entries that were there: their writer may not have got this far. */
	if (added < 0 || place_sync(&dir, err) < 0)
		return -1;

	result->written = added ? draft.entries : 0;
	result->bytes = added ? draft.size : 0;
	result->superseded = presence_count(&publication->search, PRESENCE_LATER);
	result->present = publication->search.count - result->written - result->superseded;
	result->crowded = compact_is_due(segments + (size_t)added);
	return 0;
}

int publish(const struct publish_request *request, struct publish_result *result, struct error *err)
{
	cleanup(free_publication) struct publication publication = { .request = request, .result = result };
	unsigned attempts = 0;

	*result = (struct publish_result){ 0 };
	if (find_shelf(request, &result->shelf, err) < 0 || list_entries(&publication, err) < 0)
		return -1;
	if (!publication.search.count)
		return 0;
	/* gc, or a racing mkdir where renames replace, can take a directory away at any point. */
	while (((attempts || request->store->root.fd < 0) && store_reopen(request->store, err) < 0) ||
	       attempt(&publication, err) < 0)
		if ((err->code != ENOENT && err->code != ESTALE) || !retry_again(&attempts, request->deadline))
			return -1;

	array_for_each(sought, &publication.search)
		if (request->saved && sought->presence != PRESENCE_LATER)
			request->saved(request->context, sought->digest);
	return 0;
}
