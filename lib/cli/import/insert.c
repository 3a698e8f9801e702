#include "cli/import/insert.h"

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

struct insertion {
	const struct insert_request *request;
	const struct dir *scratch;
	struct held own, systemless; /* for the entry that the cursor is at */
	struct insert_result *result;
	struct cursor *cursor;
	bool more; /* the cursor is at an entry */
	int fd;
	struct builder builder;
};

static void free_insertion(struct insertion *insertion)
{
	cursor_free(&insertion->cursor);
	builder_free(&insertion->builder);
	close_fd(&insertion->fd);
}

static int advance(struct insertion *insertion, struct error *err)
{
	const enum lookup found = scope_next_spooled(insertion->cursor, err);

	insertion->more = found == LOOKUP_FOUND;
	insertion->own = insertion->systemless = (struct held){ .generation = 0 };
	return found == LOOKUP_FAILED ? -1 : 0;
}

static int begin(void *context, const struct scan_summary *summary, struct error *err)
{
	struct insertion *insertion = context;
	const struct dir *scratch = insertion->scratch;

	(void)summary;
	free_insertion(insertion);
	*insertion->result = (struct insert_result){ 0 };
	if (!(insertion->cursor = spool_read(insertion->request->spool, err)) ||
	    (insertion->fd = fs_open_scratch(scratch, err)) < 0 ||
	    builder_open(&insertion->builder, insertion->fd, scratch->path, &insertion->cursor->header.build,
			 insertion->request->shelf->file, err) < 0)
		return -1;
	return advance(insertion, err);
}

/* The later of the identities under which the shelf may have the cursor's entry. */
static struct entry last_identity(const struct insertion *insertion)
{
	struct entry entry = insertion->cursor->head.entry;

	if (insertion->request->systemless_switches)
		entry.switches = bytes_of(insertion->request->systemless_switches);
	return entry;
}

static int add_above(struct insertion *insertion, struct entry entry, const struct held *held, struct error *err)
{
	entry.generation = held->generation + 1;
	return builder_add(&insertion->builder, &entry, err);
}

static int settle(struct insertion *insertion, struct error *err)
{
	const struct held *own = &insertion->own, *systemless = &insertion->systemless;
	const bool may_replace =
		insertion->request->replace && own->generation < UINT64_MAX && systemless->generation < UINT64_MAX;
	/* A job without a system database prefers it to ours. */
	const bool replaces_systemless =
		may_replace && systemless->generation && !systemless->tombstone && !systemless->has_same_value;
	struct insert_result *result = insertion->result;

	if (!replaces_systemless && (own->generation ? own : systemless)->has_same_value) {
		result->present++;
	} else if (!may_replace && (own->generation || systemless->tombstone)) {
		++*(own->generation && !own->tombstone ? &result->differing : &result->forgotten);
	} else {
		if ((!own->has_same_value && add_above(insertion, insertion->cursor->head.entry, own, err) < 0) ||
		    (replaces_systemless && add_above(insertion, last_identity(insertion), systemless, err) < 0))
			return -1;
		result->added++;
		result->replaced += own->generation || systemless->tombstone || replaces_systemless;
	}
	return advance(insertion, err);
}

static enum visit meet(void *context, const struct entry *entry, struct error *err)
{
	struct insertion *insertion = context;

	while (insertion->more) {
		const struct entry *ours = &insertion->cursor->head.entry, last = last_identity(insertion);
		const int order = entry_compare(&last, entry);
		struct held *held = !entry_compare(ours, entry) ? &insertion->own
				    : !order			? &insertion->systemless
								: NULL;

		if (held)
			*held = (struct held){ .generation = entry->generation,
					       .tombstone = entry->tombstone,
					       .has_same_value = !entry->tombstone &&
								 bytes_equal(entry->record.value, ours->record.value) };
		if (order >= 0)
			return VISIT_MORE;
		if (settle(insertion, err) < 0)
			return VISIT_FAILED;
	}
	return VISIT_STOP;
}

int insert_entries(struct scope *scope, const struct insert_request *wanted, struct insert_result *result,
		   struct error *err)
{
	cleanup(free_insertion) struct insertion insertion = {
		.request = wanted, .scratch = &scope->scratch, .result = result, .fd = -1
	};
	const struct shelf *shelf = wanted->shelf;
	const struct publish_request request = { .store = &scope->store,
						 .name = shelf->name,
						 .sources = &insertion.fd,
						 .source_count = 1,
						 .room = room_terms_of(&scope->invocation->settings),
						 .scratch = &scope->scratch,
						 .deadline = CLOCK_NEVER };
	struct maintenance maintenance = scope->maintenance;
	struct publish_result published;
	struct compact_result compacted;
	struct scan_summary summary;

	maintenance.progress = NULL;
	if (scan_shelf(&scope->store, shelf,
		       &(struct scan_visitor){ .begin = begin, .entry = meet, .context = &insertion }, &maintenance,
		       &summary, err) < 0)
		return -1;
	while (insertion.more)
		if (settle(&insertion, err) < 0)
			return -1;
	if (!result->added || maintenance.dry_run)
		return 0;
	if (builder_finish(&insertion.builder, NULL, err) < 0 || publish(&request, &published, err) < 0)
		return -1;
	/* The entries are saved whether or not this works. */
	if (published.crowded)
		compact_shelf(&scope->store, shelf, false, &compacted, err);
	return 0;
}
