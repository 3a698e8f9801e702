#include "store/scan.h"

#include "store/retry.h"
#include "store/snapshot.h"
#include "util/clock.h"

static void count_entry(struct scan_summary *summary, const struct entry *entry)
{
	if (entry->tombstone)
		summary->tombstones++;
	else if (!summary->live++ || entry_compare_origins(&entry->origin, &summary->newest) > 0)
		summary->newest = entry->origin;
}

static int scan_once(const struct store *store, const struct shelf *shelf, const struct scan_visitor *visitor,
		     const struct maintenance *maintenance, struct scan_summary *summary, struct error *err)
{
	cleanup_merge struct merge merge = { 0 };
	const struct cursor *at;
	enum lookup found = LOOKUP_NONE;
	enum visit wish = VISIT_MORE;

	merge_init(&merge, shelf, maintenance->scratch);
	if (snapshot_merge(store, &merge, NULL, CLOCK_NEVER, err) < 0)
		return -1;
	*summary = (struct scan_summary){ .build = merge.build, .segments = merge.inputs, .bytes = merge.bytes };
	if (visitor->begin && visitor->begin(visitor->context, summary, err) < 0)
		return -1;
	while (wish == VISIT_MORE && (found = merge_next(&merge, &at, err)) == LOOKUP_FOUND) {
		count_entry(summary, &at->head.entry);
		wish = visitor->entry ? visitor->entry(visitor->context, &at->head.entry, err) : VISIT_MORE;
		maintenance_progress(maintenance, merge_take_progress(&merge));
	}
	if (found == LOOKUP_FAILED || wish == VISIT_FAILED)
		return -1;
	merge_stop(&merge);
	maintenance_progress(maintenance, merge_take_progress(&merge));
	summary->faults = merge.faults.count;
	array_for_each(fault, &merge.faults)
		maintenance_fault(maintenance, *fault);
	return 0;
}

int scan_shelf(const struct store *store, const struct shelf *shelf, const struct scan_visitor *visitor,
	       const struct maintenance *maintenance, struct scan_summary *summary, struct error *err)
{
	const struct scan_visitor nobody = { 0 };
	unsigned attempts = 0;

	while (scan_once(store, shelf, visitor ? visitor : &nobody, maintenance, summary, err) < 0)
		if (err->code != ESTALE || !retry_again(&attempts, CLOCK_NEVER))
			return -1;
	return 0;
}
