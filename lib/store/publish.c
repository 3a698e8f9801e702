#include "store/publish.h"

#include "store/compact.h"
#include "store/listing.h"
#include "store/merge.h"
#include "store/presence.h"
#include "store/retry.h"
#include "store/room.h"
#include "store/temporary.h"
#include "util/heartbeat.h"

#define SOURCE "a local segment"

/* Missing a segment costs only duplicates, so a search is worth as many opens as a tidy shelf takes, and more only for
 * much data, or to tell the fate of a tuning. */
enum {
	SEARCHED_SEGMENTS = 16,
	BYTES_FOR_A_SEGMENT = 256 << 10,
	MOST_LISTINGS = 3,
};

enum {
	PIECE_BYTES = 8 << 20, /* between two heartbeats */
	ALLOWANCE_BYTES = 256 << 10,
};

struct publication {
	const struct publish_request *request;
	struct publish_result *result;
	struct search search;
	uint64_t bytes; /* of the sources */
};

/* What is left to add, as a local segment. */
struct draft {
	int fd;
	struct segment_name name;
	uint64_t size, entries, tombstones;
};

static void free_publication(struct publication *publication)
{
	presence_free(&publication->search);
}

static void close_draft(struct draft *draft)
{
	close_fd(&draft->fd);
}

static int find_shelf(const struct publish_request *request, struct shelf *shelf, struct error *err)
{
	struct shelf_path path;

	if (strlen(request->name) >= sizeof shelf->name)
		return error_set(err, EINVAL, "\"%s\" is too long to name a cache", request->name);
	for (size_t i = 0; i < request->source_count; i++) {
		cleanup_cursor struct cursor *cursor = cursor_open_fd(request->sources[i], SOURCE, NULL, err);

		if (!cursor)
			return -1;
		if (cursor->has_header) {
			*shelf = shelf_of(request->name, cursor->header.file, cursor->header.build.id);
			return layout_spell(shelf, &path, err);
		}
	}
	return error_refuse(err, EBADMSG, "cannot add to %s: the local copy of the new entries is damaged",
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

/* Takes all of the sources' entries or, with a `follow`, those that are news to it. */
static int list_entries(struct publication *publication, const struct follow *follow, struct error *err)
{
	cleanup_merge struct merge merge = { 0 };
	const struct cursor *at;
	enum lookup found;

	if (open_sources(publication, &merge, err) < 0)
		return -1;
	publication->search.kind = merge.kind;
	publication->bytes = merge.bytes;
	while ((found = merge_next(&merge, &at, err)) == LOOKUP_FOUND)
		if ((!follow || follow_is_news(follow, &at->item)) && presence_add(&publication->search, at, err) < 0)
			return -1;
	publication->result->damaged = merge.faults.count;
	presence_sort(&publication->search);
	return found;
}

/* Sets `*lost` if a compaction has taken the segment. */
static int search_segment(struct publication *publication, const struct dir *dir, const char *name, bool *lost,
			  struct error *err)
{
	cleanup_cursor struct cursor *cursor = cursor_open(dir, name, &publication->result->shelf, err);

	heartbeat();
	if (cursor)
		return presence_search(&publication->search, cursor, err);
	*lost |= err->code == ENOENT || err->code == ESTALE;
	return err->code == ENOENT || err->code == ESTALE || err->code == EINVAL ? 0 : -1;
}

/* Leaves `dir` closed if there is no shelf, or no segment on it. */
static int search_shelf(struct publication *publication, struct dir *dir, struct error *err)
{
	const uint64_t most = (kind_traits(publication->search.kind)->is_tuning ? MERGE_WIDTH : SEARCHED_SEGMENTS) +
			      publication->bytes / BYTES_FOR_A_SEGMENT;
	cleanup(names_free) struct names searched = { 0 };
	cleanup_listing struct listing listing = { 0 };
	bool lost = true;

	array_for_each(sought, &publication->search)
		sought->presence = PRESENCE_ABSENT;
	if (layout_open_shelf(publication->request->store, &publication->result->shelf, dir, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	for (int listings = 0; lost && listings < MOST_LISTINGS; listings++) {
		/* What became of a lost segment is among the merged ones, which a listing has first. */
		const uint64_t limit = most + (uint64_t)listings * SEARCHED_SEGMENTS / 4;

		lost = false;
		if (listing_take(dir, &listing, err) < 0)
			return -1;
		array_for_each(name, &listing.segments) {
			if (searched.count >= limit || names_contain(&searched, *name))
				continue;
			if (search_segment(publication, dir, *name, &lost, err) < 0)
				return -1;
			if (names_add(&searched, *name) < 0)
				return error_at(err, ENOMEM, "cannot list", dir, NULL);
		}
	}
	if (!searched.count)
		dir_close(dir);
	return 0;
}

static int write_draft(const struct publication *publication, struct draft *draft, struct error *err)
{
	const struct dir *scratch = publication->request->scratch;
	cleanup_builder struct builder builder = { 0 };
	cleanup_merge struct merge merge = { 0 };
	const struct cursor *at;
	enum lookup found;

	draft->fd = fs_open_scratch(scratch, err);
	if (draft->fd < 0 || open_sources(publication, &merge, err) < 0 ||
	    builder_open(&builder, draft->fd, scratch->path, &merge.build, merge.shelf.file, err) < 0)
		return -1;
	while ((found = merge_next(&merge, &at, err)) == LOOKUP_FOUND) {
		const struct sought *sought = presence_find(&publication->search, at->item.digest);

		if (sought && sought->presence == PRESENCE_ABSENT && sought->generation == at->item.generation &&
		    builder_add(&builder, &at->head.entry, err) < 0)
			return -1;
	}
	if (found == LOOKUP_FAILED || builder_finish(&builder, &draft->name, err) < 0)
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
				      .terms = publication->request->room };
}

/* The file that has the draft's name is sound if it holds all of its entries. */
static enum verdict check_twin(struct publication *publication, const struct dir *dir, const char *name,
			       struct error *err)
{
	cleanup_cursor struct cursor *cursor = cursor_open(dir, name, &publication->result->shelf, err);

	if (!cursor)
		return err->code == EINVAL ? VERDICT_UNSOUND : VERDICT_FAILED;
	if (presence_search(&publication->search, cursor, err) < 0)
		return VERDICT_FAILED;
	return presence_count(&publication->search, PRESENCE_ABSENT) ? VERDICT_UNSOUND : VERDICT_SOUND;
}

static int copy_draft(int fd, const struct draft *draft)
{
	for (uint64_t at = 0; at < draft->size; at += PIECE_BYTES) {
		if (fs_copy_range(fd, draft->fd, at, draft->size - at < PIECE_BYTES ? draft->size - at : PIECE_BYTES) <
		    0)
			return -1;
		heartbeat();
	}
	return 0;
}

enum draft_fate {
	DRAFT_FAILED = -1,
	DRAFT_NEEDLESS, /* another writer had added the same */
	DRAFT_ADDED	/* under the name that it then has */
};

static enum draft_fate add_draft(struct publication *publication, const struct dir *dir, struct draft *draft,
				 struct error *err)
{
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;

	if (temporary_open(&file, publication->request->store, dir, TEMPORARY_PLAIN, err) < 0)
		return DRAFT_FAILED;
	if (copy_draft(file.fd, draft) < 0)
		return error_at(err, errno, "cannot write a segment in", dir, NULL);
	if (temporary_seal(&file, err) < 0)
		return DRAFT_FAILED;
	if (temporary_name_if_free(&file, draft->name.text, err) == 0)
		return DRAFT_ADDED;
	if (err->code != EEXIST)
		return DRAFT_FAILED;

	const enum verdict twin = check_twin(publication, dir, draft->name.text, err);
	if (twin != VERDICT_UNSOUND)
		return twin == VERDICT_FAILED ? DRAFT_FAILED : DRAFT_NEEDLESS;
	draft->name = segment_random_name();
	return temporary_rename(&file, draft->name.text, err) < 0 ? DRAFT_FAILED : DRAFT_ADDED;
}

static int attempt(struct publication *publication, struct error *err)
{
	const struct publish_request *request = publication->request;
	struct publish_result *result = publication->result;
	cleanup(close_draft) struct draft draft = { .fd = -1 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct room_request room = { 0 };
	enum draft_fate fate = DRAFT_NEEDLESS;

	if (search_shelf(publication, &dir, err) < 0)
		return -1;
	if (presence_count(&publication->search, PRESENCE_ABSENT)) {
		if (write_draft(publication, &draft, err) < 0)
			return -1;
		room = room_for(publication, &draft);
		if (room_admit(&room, err) < 0)
			return -1;
		/* Whoever adds a shelf's first segment has synced the directories above it. */
		if (dir.fd < 0 && layout_make_shelf(request->store, &result->shelf, &dir, err) < 0)
			return -1;
		fate = add_draft(publication, &dir, &draft, err);
	}
	/* Also for entries that were there: their writer may not have got this far. */
	if (fate == DRAFT_FAILED || store_sync_dir(&dir, err) < 0)
		return -1;

	/* A twin may have shown some of what was written to be of no use. */
	result->written = fate == DRAFT_ADDED ? presence_count(&publication->search, PRESENCE_ABSENT) : 0;
	result->bytes = fate == DRAFT_ADDED ? draft.size : 0;
	result->present = presence_count(&publication->search, PRESENCE_SAME);
	result->outranked = presence_count(&publication->search, PRESENCE_OUTRANKED);
	result->superseded = presence_count(&publication->search, PRESENCE_LATER);
	if (fate == DRAFT_ADDED)
		room_keep(&room);
	result->crowded = compact_is_wanted(&dir);
	return 0;
}

int publish(const struct publish_request *request, struct publish_result *result, struct error *err)
{
	cleanup(free_publication) struct publication publication = { .request = request, .result = result };
	unsigned attempts = 0;

	*result = (struct publish_result){ 0 };
	if (find_shelf(request, &result->shelf, err) < 0 || list_entries(&publication, NULL, err) < 0)
		return -1;
	if (!publication.search.count)
		return 0;
	/* gc, or a racing mkdir where renames replace, can take a directory away at any point. */
	while (((attempts || request->store->root.fd < 0) && store_reopen(request->store, err) < 0) ||
	       attempt(&publication, err) < 0)
		if ((err->code != ENOENT && err->code != ESTALE) || !retry_again(&attempts, request->deadline))
			return -1;

	array_for_each(sought, &publication.search)
		if (request->saved && sought->presence <= PRESENCE_SAME)
			request->saved(request->context, sought->digest);
	return 0;
}

static int reach_shelf(struct store *store, struct follow *follow, struct traffic *traffic, struct error *err)
{
	cleanup_listing struct listing listing = { 0 };

	if (follow->dir.fd >= 0)
		return 0;
	traffic->paths++;
	traffic->listings++;
	if (layout_open_shelf(store, &follow->shelf, &follow->dir, err) == 0 &&
	    listing_take(&follow->dir, &listing, err) == 0 && listing.segments.count)
		return 0;
	/* Later savers rely on the writer of a shelf's first segment to have synced the directories above it. */
	dir_close(&follow->dir);
	traffic->paths += 2;
	return layout_make_shelf(store, &follow->shelf, &follow->dir, err);
}

/* Asking costs as much as adding a small segment, so it asks for many at once, while room is plentiful. */
static int admit_live(struct room_request *room, struct follow *follow, struct traffic *traffic, struct error *err)
{
	const uint64_t size = room->size;

	if (size <= follow->allowance) {
		follow->allowance -= size;
		return 0;
	}
	traffic->paths++;
	room->size = size + ALLOWANCE_BYTES;
	follow->allowance = 0;
	if (room_admit(room, err) == 0) {
		follow->allowance = room->outlook == ROOM_ENOUGH ? ALLOWANCE_BYTES : 0;
		room->size = size;
		return 0;
	}
	room->size = size;
	return err->refusal ? room_admit(room, err) : -1;
}

int publish_live(const struct publish_request *request, struct follow *follow, struct traffic *traffic,
		 struct publish_result *result, struct error *err)
{
	cleanup(free_publication) struct publication publication = { .request = request, .result = result };
	cleanup(close_draft) struct draft draft = { .fd = -1 };

	*result = (struct publish_result){ .shelf = follow->shelf };
	if (list_entries(&publication, follow, err) < 0)
		return -1;
	if (!publication.search.count)
		return 0;
	if (write_draft(&publication, &draft, err) < 0)
		return -1;
	struct room_request room = room_for(&publication, &draft);
	if (admit_live(&room, follow, traffic, err) < 0 || reach_shelf(request->store, follow, traffic, err) < 0)
		return -1;
	traffic->added++;

	const enum draft_fate fate = add_draft(&publication, &follow->dir, &draft, err);
	if (fate == DRAFT_FAILED) {
		dir_close(&follow->dir);
		return -1;
	}
	traffic->listings++;
	result->written = fate == DRAFT_ADDED ? draft.entries : 0;
	result->crowded = compact_is_wanted(&follow->dir);
	if (fate == DRAFT_NEEDLESS)
		return 0;
	room_keep(&room);

	/* Or the node's own entries would come back as news. */
	cleanup_cursor struct cursor *cursor = cursor_open_fd(draft.fd, SOURCE, &follow->shelf, err);
	return cursor ? follow_note_segment(follow, cursor, draft.name.text, err) : -1;
}
