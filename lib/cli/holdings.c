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

static struct holding *holding_of(struct holdings *holdings, const struct shelf *shelf)
{
	struct holding wanted = { .incomplete = false };

	text_copy(wanted.name, sizeof wanted.name, shelf->name);
	text_copy(wanted.build.id, sizeof wanted.build.id, shelf->build);
	files_gpu(shelf->file, wanted.gpu);
	array_for_each(holding, holdings)
		if (!compare_holdings(holding, &wanted))
			return holding;

	struct holding *added = array_add(holdings);
	if (added)
		*added = wanted;
	return added;
}

static int note_time(void *context, const struct entry *entry, struct error *err)
{
	struct holding *holding = context;

	(void)err;
	if (entry->origin.time > holding->changed)
		holding->changed = entry->origin.time;
	return 0;
}

static void add_shelf(struct holding *holding, struct scope *scope, const struct shelf *shelf)
{
	const struct scan_visitor visitor = { .entry = note_time, .context = holding };
	struct scan_summary summary = { 0 };
	struct error err;

	if (scan_shelf(&scope->store, shelf, &visitor, &scope->upkeep, &summary, &err) < 0) {
		scope_fault(scope, err.text);
		holding->incomplete = true;
	}
	holding->incomplete |= summary.faults > 0;
	learn_from_shelf(&holding->build, shelf, &summary);
	/* A second shelf of kernels is a twin: see scope_twin(). */
	if (files_kind(shelf->file) != FILE_KERNELS)
		holding->live.of[files_kind(shelf->file)] += summary.live;
	else if (summary.live > holding->live.of[FILE_KERNELS])
		holding->live.of[FILE_KERNELS] = summary.live;
	holding->forgotten += summary.tombstones;
	holding->segments += summary.segments;
	holding->bytes += summary.bytes;
	if (summary.live && entry_compare_origins(&summary.newest, &holding->newest) > 0)
		holding->newest = summary.newest;
}

bool holdings_gather(struct holdings *holdings, struct scope *scope)
{
	array_for_each(shelf, &scope->shelves) {
		struct holding *holding = holding_of(holdings, shelf);

		if (!holding) {
			scope_fault(scope, "cannot add up the store: out of memory");
			return false;
		}
		add_shelf(holding, scope, shelf);
	}
	array_for_each(holding, holdings)
		array_for_each(other, holdings)
			if (other != holding && !strcmp(holding->build.id, other->build.id))
				learn(&holding->build, &other->build);
	if (holdings->count)
		qsort(holdings->items, holdings->count, sizeof *holdings->items, compare_holdings);
	return true;
}

void holdings_free(struct holdings *holdings)
{
	free(holdings->items);
}
