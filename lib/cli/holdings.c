#include "cli/holdings.h"

#include "store/scan.h"
#include "util/text.h"

static void learn(struct build *build, const struct build *other)
{
	if (!*build->version)
		text_copy(build->version, sizeof build->version, other->version);
	if (!*build->path)
		text_copy(build->path, sizeof build->path, other->path);
}

static void learn_from_shelf(struct build *build, const struct shelf *shelf, const struct scan_summary *summary)
{
	learn(build, &summary->build);
	if (!*build->version)
		files_version(shelf->file, build->version);
}

static int stop(void *context, const struct entry *entry, struct error *err)
{
	(void)context, (void)entry, (void)err;
	return 1;
}

void holdings_learn_build(struct build *build, const struct scope *scope, const struct shelf *shelf)
{
	struct scan_summary summary = { 0 };
	struct error err;

	scan_shelf(&scope->store, shelf, &(struct scan_visitor){ .entry = stop },
		   &(struct upkeep){ .scratch = &scope->scratch }, &summary, &err);
	learn_from_shelf(build, shelf, &summary);
}

static int compare_holdings(const void *a, const void *b)
{
	const struct holding *first = a, *second = b;
	int order = strcmp(first->name, second->name);

	if (!order)
		order = strcmp(first->build.id, second->build.id);
	return order ? order : strcmp(first->gpu, second->gpu);
}

static struct holding *holding_of(struct holdings *holdings, const struct scope *scope, const struct shelf *shelf)
{
	struct holding wanted = { .incomplete = false };

	text_copy(wanted.name, sizeof wanted.name, shelf->name);
	text_copy(wanted.build.id, sizeof wanted.build.id, scope_library_of(&scope->shelves, shelf).text);
	files_gpu(shelf->file, wanted.gpu);
	array_for_each(holding, holdings)
		if (!compare_holdings(holding, &wanted))
			return holding;

	struct holding *added = array_add(holdings);
	if (added)
		*added = wanted;
	return added;
}

static void free_contexts(struct holding *holding)
{
	array_for_each(context, &holding->contexts)
		free(context->words);
	free(holding->contexts.items);
	memset(&holding->contexts, 0, sizeof holding->contexts);
}

static int compare_contexts(const void *a, const void *b)
{
	return strcmp(((const struct context_counts *)a)->words, ((const struct context_counts *)b)->words);
}

static struct context_counts *context_counts_of(struct holding *holding, struct bytes words)
{
	array_for_each(context, &holding->contexts)
		if (bytes_equal(bytes_of(context->words), words))
			return context;

	cleanup_free char *copy = strndup(words.size ? (const char *)words.data : "", words.size);
	struct context_counts *added = copy ? array_add(&holding->contexts) : NULL;
	if (added) {
		added->words = copy;
		copy = NULL;
	}
	return added;
}

/* The reading of one shelf, which may start over. */
struct reading {
	struct holding *holding;
	enum file_kind kind;
	struct holding found; /* only its contexts */
};

static int begin_reading(void *context, const struct scan_summary *summary, struct error *err)
{
	(void)summary, (void)err;
	free_contexts(&((struct reading *)context)->found);
	return 0;
}

static int note_entry(void *context, const struct entry *entry, struct error *err)
{
	struct reading *reading = context;

	if (entry->origin.time > reading->holding->changed)
		reading->holding->changed = entry->origin.time;
	if (reading->kind != FILE_FIND || entry->tombstone)
		return 0;

	struct context_counts *counts = context_counts_of(&reading->found, entry->switches);
	if (!counts)
		return error_errno(err, ENOMEM, "cannot add up the store");
	counts->find_records++;
	return 0;
}

/* Returns false if memory ran out. */
static bool add_live(struct holding *holding, const struct reading *reading, const struct scan_summary *summary)
{
	struct context_counts *counts;

	array_for_each(found, &reading->found.contexts) {
		if (!(counts = context_counts_of(holding, bytes_of(found->words))))
			return false;
		counts->find_records += found->find_records;
	}
	if (reading->kind != FILE_KERNELS || !summary->live) {
		holding->live.of[reading->kind] += summary->live;
		return true;
	}
	if (!(counts = context_counts_of(holding, bytes_of(summary->build.code))))
		return false;
	/* A second shelf of the same context is a twin: see scope_twin(). */
	if (summary->live > counts->kernels) {
		holding->live.of[FILE_KERNELS] += summary->live - counts->kernels;
		counts->kernels = summary->live;
	}
	return true;
}

static void add_shelf(struct holding *holding, struct scope *scope, const struct shelf *shelf)
{
	struct reading reading = { .holding = holding, .kind = files_kind(shelf->file) };
	const struct scan_visitor visitor = { .begin = begin_reading, .entry = note_entry, .context = &reading };
	struct scan_summary summary = { 0 };
	struct error err;

	if (scan_shelf(&scope->store, shelf, &visitor, &scope->upkeep, &summary, &err) < 0) {
		scope_fault(scope, err.text);
		holding->incomplete = true;
	}
	if (!add_live(holding, &reading, &summary))
		scope_fault(scope, "cannot add up the store: out of memory");
	free_contexts(&reading.found);
	holding->incomplete |= summary.faults > 0;
	learn_from_shelf(&holding->build, shelf, &summary);
	holding->forgotten += summary.tombstones;
	holding->segments += summary.segments;
	holding->bytes += summary.bytes;
	if (summary.live && entry_compare_origins(&summary.newest, &holding->newest) > 0)
		holding->newest = summary.newest;
}

bool holdings_gather(struct holdings *holdings, struct scope *scope)
{
	array_for_each(shelf, &scope->shelves) {
		struct holding *holding = holding_of(holdings, scope, shelf);

		if (!holding) {
			scope_fault(scope, "cannot add up the store: out of memory");
			return false;
		}
		add_shelf(holding, scope, shelf);
	}
	array_for_each(holding, holdings) {
		array_for_each(other, holdings)
			if (other != holding && !strcmp(holding->build.id, other->build.id))
				learn(&holding->build, &other->build);
		if (holding->contexts.count)
			qsort(holding->contexts.items, holding->contexts.count, sizeof *holding->contexts.items,
			      compare_contexts);
	}
	if (holdings->count)
		qsort(holdings->items, holdings->count, sizeof *holdings->items, compare_holdings);
	return true;
}

void holdings_free(struct holdings *holdings)
{
	array_for_each(holding, holdings)
		free_contexts(holding);
	free(holdings->items);
}
