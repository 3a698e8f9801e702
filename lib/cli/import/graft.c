#include "cli/import/graft.h"

#include "store/builder.h"
#include "store/compact.h"
#include "store/publish.h"
#include "store/scan.h"
#include "util/clock.h"

struct graft {
	const struct shelf *shelf;
	struct pile *pile;
	bool replace;
	struct graft_result *result;
	struct cursor *cursor;
	bool more; /* the cursor is at an entry */
	int fd;
	struct builder builder;
};

static void free_graft(struct graft *graft)
{
	cursor_free(&graft->cursor);
	builder_free(&graft->builder);
	close_fd(&graft->fd);
}

static int advance(struct graft *graft, struct error *err)
{
	const int found = pile_next(graft->cursor, err);

	graft->more = found > 0;
	return found < 0 ? -1 : 0;
}

static int begin(void *context, const struct scan_summary *summary, struct error *err)
{
	struct graft *graft = context;
	const struct dir *scratch = graft->pile->scratch;

	(void)summary;
	free_graft(graft);
	*graft->result = (struct graft_result){ 0 };
	if (!(graft->cursor = pile_read(graft->pile, err)) || (graft->fd = fs_open_scratch(scratch, err)) < 0 ||
	    builder_open(&graft->builder, graft->fd, scratch->path, &graft->cursor->header.build, graft->shelf->file,
			 err) < 0)
		return -1;
	return advance(graft, err);
}

/* `held` is the shelf's entry of the same identity, or NULL. */
static int settle(struct graft *graft, const struct entry *held, struct error *err)
{
	struct graft_result *result = graft->result;
	struct entry entry = graft->cursor->head.entry;

	if (held && !held->tombstone && bytes_equal(held->record.value, entry.record.value)) {
		result->present++;
	} else if (held && (!graft->replace || held->generation == UINT64_MAX)) {
		++*(held->tombstone ? &result->forgotten : &result->differing);
	} else {
		entry.generation = held ? held->generation + 1 : 1;
		if (builder_add(&graft->builder, &entry, err) < 0)
			return -1;
		result->added++;
		result->replaced += held != NULL;
	}
	return advance(graft, err);
}

static int meet(void *context, const struct entry *held, struct error *err)
{
	struct graft *graft = context;

	for (int order; graft->more && (order = entry_compare(&graft->cursor->head.entry, held)) <= 0;)
		if (settle(graft, order ? NULL : held, err) < 0)
			return -1;
	return !graft->more;
}

int graft_pile(struct scope *scope, const struct shelf *shelf, struct pile *pile, bool replace,
	       struct graft_result *result, struct error *err)
{
	cleanup(free_graft) struct graft graft = { shelf, pile, replace, result, .fd = -1 };
	const struct publish_request request = { .store = &scope->store,
						 .name = shelf->name,
						 .sources = &graft.fd,
						 .source_count = 1,
						 .room = room_terms_of(&scope->invocation->settings),
						 .scratch = &scope->scratch,
						 .deadline = CLOCK_NEVER };
	struct upkeep upkeep = scope->upkeep;
	struct publish_result published;
	struct compact_result compacted;
	struct scan_summary summary;

	upkeep.progress = NULL;
	if (scan_shelf(&scope->store, shelf, &(struct scan_visitor){ begin, meet, &graft }, &upkeep, &summary, err) < 0)
		return -1;
	while (graft.more)
		if (settle(&graft, NULL, err) < 0)
			return -1;
	if (!result->added || upkeep.dry_run)
		return 0;
	if (builder_finish(&graft.builder, NULL, err) < 0 || publish(&request, &published, err) < 0)
		return -1;
	/* The entries are saved whether or not this works. */
	if (published.crowded)
		compact_shelf(&scope->store, shelf, false, &compacted, err);
	return 0;
}
