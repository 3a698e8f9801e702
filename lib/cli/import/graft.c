#include "cli/import/graft.h"

#include "store/builder.h"
#include "store/compact.h"
#include "store/publish.h"
#include "store/scan.h"
#include "util/clock.h"

/* What the shelf has under one identity. Starts as all zeroes. */
struct held {
	uint64_t generation; /* 0 for nothing */
	bool tombstone, has_same_value;
};

struct graft {
	const struct graft_request *request;
	struct held own, systemless; /* for the entry that the cursor is at */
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
	graft->own = graft->systemless = (struct held){ .generation = 0 };
	return found < 0 ? -1 : 0;
}

static int begin(void *context, const struct scan_summary *summary, struct error *err)
{
	struct graft *graft = context;
	const struct dir *scratch = graft->request->pile->scratch;

	(void)summary;
	free_graft(graft);
	*graft->result = (struct graft_result){ 0 };
	if (!(graft->cursor = pile_read(graft->request->pile, err)) || (graft->fd = fs_open_scratch(scratch, err)) < 0 ||
	    builder_open(&graft->builder, graft->fd, scratch->path, &graft->cursor->header.build, graft->request->shelf->file,
			 err) < 0)
		return -1;
	return advance(graft, err);
}

/* The later of the identities under which the shelf may have the cursor's entry. */
static struct entry last_identity(const struct graft *graft)
{
	struct entry entry = graft->cursor->head.entry;

	if (graft->request->systemless_switches)
		entry.switches = bytes_of(graft->request->systemless_switches);
	return entry;
}

static int add_above(struct graft *graft, struct entry entry, const struct held *held, struct error *err)
{
	entry.generation = held->generation + 1;
	return builder_add(&graft->builder, &entry, err);
}

static int settle(struct graft *graft, struct error *err)
{
	const struct held *own = &graft->own, *systemless = &graft->systemless;
	const bool may_replace =
		graft->request->replace && own->generation < UINT64_MAX && systemless->generation < UINT64_MAX;
	/* A job without a system database prefers it to ours. */
	const bool replaces_systemless =
		may_replace && systemless->generation && !systemless->tombstone && !systemless->has_same_value;
	struct graft_result *result = graft->result;

	if (!replaces_systemless && (own->generation ? own : systemless)->has_same_value) {
		result->present++;
	} else if (!may_replace && (own->generation || systemless->tombstone)) {
		++*(own->generation && !own->tombstone ? &result->differing : &result->forgotten);
	} else {
		if ((!own->has_same_value && add_above(graft, graft->cursor->head.entry, own, err) < 0) ||
		    (replaces_systemless && add_above(graft, last_identity(graft), systemless, err) < 0))
			return -1;
		result->added++;
		result->replaced += own->generation || systemless->tombstone || replaces_systemless;
	}
	return advance(graft, err);
}

static int meet(void *context, const struct entry *entry, struct error *err)
{
	struct graft *graft = context;

	while (graft->more) {
		const struct entry *ours = &graft->cursor->head.entry, last = last_identity(graft);
		const int order = entry_compare(&last, entry);
		struct held *held = !entry_compare(ours, entry) ? &graft->own : !order ? &graft->systemless : NULL;

		if (held)
			*held = (struct held){ .generation = entry->generation,
					       .tombstone = entry->tombstone,
					       .has_same_value = !entry->tombstone &&
								 bytes_equal(entry->record.value, ours->record.value) };
		if (order >= 0)
			return 0;
		if (settle(graft, err) < 0)
			return -1;
	}
	return 1;
}

int graft_pile(struct scope *scope, const struct graft_request *wanted, struct graft_result *result, struct error *err)
{
	cleanup(free_graft) struct graft graft = { .request = wanted, .result = result, .fd = -1 };
	const struct shelf *shelf = wanted->shelf;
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
		if (settle(&graft, err) < 0)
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
