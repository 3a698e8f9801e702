#include "cli/inventory.h"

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

static enum visit stop(void *context, const struct entry *entry, struct error *err)
{
	(void)context, (void)entry, (void)err;
	return VISIT_STOP;
}

void inventory_learn_build(struct build *build, const struct scope *scope, const struct shelf *shelf)
{
	struct scan_summary summary = { 0 };
	struct error err;

	scan_shelf(&scope->store, shelf, &(struct scan_visitor){ .entry = stop },
		   &(struct maintenance){ .scratch = &scope->scratch }, &summary, &err);
	learn_from_shelf(build, shelf, &summary);
}

static int compare_rows(const void *a, const void *b)
{
	const struct inventory_row *first = a, *second = b;
	int order = strcmp(first->name, second->name);

	if (!order)
		order = strcmp(first->build.id, second->build.id);
	return order ? order : strcmp(first->gpu, second->gpu);
}

static struct inventory_row *row_of(struct inventory *inventory, const struct scope *scope, const struct shelf *shelf)
{
	struct inventory_row wanted = { .incomplete = false };

	text_copy(wanted.name, sizeof wanted.name, shelf->name);
	text_copy(wanted.build.id, sizeof wanted.build.id, scope_library_of(&scope->shelves, shelf).text);
	files_gpu(shelf->file, wanted.gpu);
	array_for_each(row, inventory)
		if (!compare_rows(row, &wanted))
			return row;

	return array_push(inventory, wanted);
}

static void free_contexts(struct inventory_row *row)
{
	array_for_each(context, &row->contexts)
		free(context->words);
	free(row->contexts.items);
	memset(&row->contexts, 0, sizeof row->contexts);
}

static int compare_contexts(const void *a, const void *b)
{
	return strcmp(((const struct context_counts *)a)->words, ((const struct context_counts *)b)->words);
}

static struct context_counts *context_counts_of(struct inventory_row *row, struct bytes words)
{
	array_for_each(context, &row->contexts)
		if (bytes_equal(bytes_of(context->words), words))
			return context;

	cleanup_free char *copy = strndup(words.size ? (const char *)words.data : "", words.size);
	struct context_counts *added = copy ? array_add(&row->contexts) : NULL;
	if (added) {
		added->words = copy;
		copy = NULL;
	}
	return added;
}

/* The reading of one shelf, which may start over. */
struct shelf_reading {
	struct inventory_row *row;
	enum file_kind kind;
	struct inventory_row found; /* only its contexts */
};

static int begin_reading(void *context, const struct scan_summary *summary, struct error *err)
{
	(void)summary, (void)err;
	free_contexts(&((struct shelf_reading *)context)->found);
	return 0;
}

static enum visit note_entry(void *context, const struct entry *entry, struct error *err)
{
	struct shelf_reading *reading = context;

	if (entry->origin.time > reading->row->changed)
		reading->row->changed = entry->origin.time;
	if (!kind_traits(reading->kind)->has_switches || entry->tombstone)
		return VISIT_MORE;

	struct context_counts *counts = context_counts_of(&reading->found, entry->switches);
	if (!counts)
		return error_errno(err, ENOMEM, "cannot add up the store");
	counts->find_records++;
	return VISIT_MORE;
}

/* Returns false if memory ran out. */
static bool add_live(struct inventory_row *row, const struct shelf_reading *reading, const struct scan_summary *summary)
{
	struct context_counts *counts;

	array_for_each(found, &reading->found.contexts) {
		if (!(counts = context_counts_of(row, bytes_of(found->words))))
			return false;
		counts->find_records += found->find_records;
	}
	if (!kind_traits(reading->kind)->holds_kernels || !summary->live) {
		counts_add(&row->live, reading->kind, summary->live);
		return true;
	}
	if (!(counts = context_counts_of(row, bytes_of(summary->build.code))))
		return false;
	/* A second shelf of the same context is a twin: see scope_twin(). */
	if (summary->live > counts->kernels) {
		row->live.kernels += summary->live - counts->kernels;
		counts->kernels = summary->live;
	}
	return true;
}

static void add_shelf(struct inventory_row *row, struct scope *scope, const struct shelf *shelf)
{
	struct shelf_reading reading = { .row = row, .kind = files_kind(shelf->file) };
	const struct scan_visitor visitor = { .begin = begin_reading, .entry = note_entry, .context = &reading };
	struct scan_summary summary = { 0 };
	struct error err;

	if (scan_shelf(&scope->store, shelf, &visitor, &scope->maintenance, &summary, &err) < 0) {
		scope_fault(scope, err.text);
		row->incomplete = true;
	}
	if (!add_live(row, &reading, &summary))
		scope_fault(scope, "cannot add up the store: out of memory");
	free_contexts(&reading.found);
	row->incomplete |= summary.faults > 0;
	learn_from_shelf(&row->build, shelf, &summary);
	row->forgotten += summary.tombstones;
	row->segments += summary.segments;
	row->bytes += summary.bytes;
	if (summary.live && entry_compare_origins(&summary.newest, &row->newest) > 0)
		row->newest = summary.newest;
}

bool inventory_gather(struct inventory *inventory, struct scope *scope)
{
	array_for_each(shelf, &scope->shelves) {
		struct inventory_row *row = row_of(inventory, scope, shelf);

		if (!row) {
			scope_fault(scope, "cannot add up the store: out of memory");
			return false;
		}
		add_shelf(row, scope, shelf);
	}
	array_for_each(row, inventory) {
		array_for_each(other, inventory)
			if (other != row && !strcmp(row->build.id, other->build.id))
				learn(&row->build, &other->build);
		array_sort(&row->contexts, compare_contexts);
	}
	array_sort(inventory, compare_rows);
	return true;
}

void inventory_free(struct inventory *inventory)
{
	array_for_each(row, inventory)
		free_contexts(row);
	free(inventory->items);
}
