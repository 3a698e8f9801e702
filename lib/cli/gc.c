/* miopen-cache gc: compacts, and removes stale temporaries and, on request, whole builds. */
#include <time.h>

#include "cli/commands.h"
#include "cli/inventory.h"
#include "cli/store_reason.h"
#include "store/compact.h"
#include "store/mend.h"
#include "store/room.h"
#include "store/sweep.h"
#include "store/usage.h"
#include "util/text.h"

struct removal {
	const struct shelf *first;
	struct build build;
	struct sweep_result swept;
};

struct collection {
	struct scope scope;
	bool by_age;
	uint64_t age;
	struct inventory inventory; /* read only to tell ages */
	ARRAY(struct removal) removals;
	struct sweep_result stale;
	uint64_t merged, bytes_before, bytes_after;
};

static void free_collection(struct collection *collection)
{
	scope_close(&collection->scope);
	inventory_free(&collection->inventory);
	free(collection->removals.items);
}

static bool is_recent(const struct collection *collection, int64_t time_of_use)
{
	const int64_t now = time(NULL);

	return time_of_use > now || (uint64_t)(now - time_of_use) < collection->age;
}

static bool decide_to_keep(struct collection *collection, const struct shelf *shelf)
{
	const struct library_key library = last_use_key(shelf->build);
	struct timespec used;
	struct error err;

	array_for_each(row, &collection->inventory)
		if (!strcmp(row->name, shelf->name) && !strcmp(last_use_key(row->build.id).digits, library.digits) &&
		    (row->incomplete || is_recent(collection, row->changed)))
			return true;
	if (last_use_read(&collection->scope.store, shelf->name, shelf->build, &used, &err) == 0)
		return used.tv_sec && is_recent(collection, used.tv_sec);
	scope_fault(&collection->scope, err.text);
	return true;
}

static void remove_build(struct collection *collection, const struct shelf *first, size_t count)
{
	struct removal *removal = array_add(&collection->removals);
	struct scope *scope = &collection->scope;
	struct error err;

	if (!removal) {
		scope_fault(scope, "cannot remove a build: out of memory");
		return;
	}
	removal->first = first;
	text_copy(removal->build.id, sizeof removal->build.id, first->build);
	for (const struct shelf *shelf = first; shelf < first + count; shelf++) {
		inventory_learn_build(&removal->build, scope, shelf);
		if (sweep_shelf(&scope->store, shelf, &scope->maintenance, &removal->swept, &err) < 0)
			scope_fault(scope, err.text);
	}
	if (!removal->swept.segments)
		collection->removals.count--;
}

static void compact_build(struct collection *collection, const struct shelf *first, size_t count)
{
	struct scope *scope = &collection->scope;

	for (const struct shelf *shelf = first; shelf < first + count; shelf++) {
		struct compact_result result;
		struct error err;

		if (compact_with(&scope->store, shelf, true, &scope->maintenance, &result, &err) < 0)
			scope_fault(scope, err.text);
		collection->merged += result.merged;
	}
}

static void measure(struct scope *scope, uint64_t *bytes)
{
	uint64_t segments;
	struct error err;

	if (layout_measure(&scope->store, bytes, &segments, &err) < 0)
		scope_fault(scope, err.text);
}

static bool was_removed(const struct collection *collection, const struct shelf *first)
{
	array_for_each(removal, &collection->removals)
		if (removal->first == first)
			return true;
	return false;
}

static int tidy_records(struct collection *collection, struct error *err)
{
	struct scope *scope = &collection->scope;

	if (collection->bytes_after != collection->bytes_before && room_measure_again(&scope->store, err) < 0)
		return -1;
	return last_use_prune(&scope->store, scope->name, err) < 0 ? -1 : usage_tidy(&scope->store, SIZE_MAX, err);
}

static void collect(struct collection *collection)
{
	struct scope *scope = &collection->scope;
	struct error err;

	measure(scope, &collection->bytes_before);
	if (sweep_store(&scope->store, scope->name, &scope->maintenance, &collection->stale, &err) < 0)
		scope_fault(scope, err.text);
	scope_start_progress(scope, "Collecting", collection->by_age ? 2 : 1);
	if (collection->by_age && !inventory_gather(&collection->inventory, scope))
		return;
	/* Removing comes first, as it makes the room that compacting needs. */
	for (size_t i = 0, count; i < scope->shelves.count; i += count) {
		const struct shelf *first = &scope->shelves.items[i];

		count = scope_count_build(&scope->shelves, first);
		if (collection->by_age ? !decide_to_keep(collection, first) : *scope->build.id)
			remove_build(collection, first, count);
	}
	for (size_t i = 0, count; i < scope->shelves.count; i += count) {
		const struct shelf *first = &scope->shelves.items[i];

		count = scope_count_build(&scope->shelves, first);
		if (!was_removed(collection, first))
			compact_build(collection, first, count);
	}
	measure(scope, &collection->bytes_after);
	if (!scope->maintenance.dry_run && tidy_records(collection, &err) < 0)
		scope_fault(scope, err.text);
}

static void print_json(struct collection *collection)
{
	struct json *json = &collection->scope.json;

	json_bool(json, "dry_run", collection->scope.maintenance.dry_run);
	json_open(json, "removed_builds", '[');
	array_for_each(removal, &collection->removals) {
		json_open(json, NULL, '{');
		json_string(json, "name", removal->first->name);
		json_string(json, "build", removal->first->build);
		json_optional(json, "version", removal->build.version);
		json_number(json, "segments", removal->swept.segments);
		json_number(json, "bytes", removal->swept.bytes);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_number(json, "merged_segments", collection->merged);
	json_number(json, "removed_temporaries", collection->stale.temporaries);
	json_number(json, "bytes_before", collection->bytes_before);
	json_number(json, "bytes_after", collection->bytes_after);
}

static void print_text(const struct collection *collection)
{
	const struct scope *scope = &collection->scope;
	const bool dry_run = scope->maintenance.dry_run;
	const char *removed = dry_run ? "Would remove" : "Removed";

	array_for_each(removal, &collection->removals)
		show_line("%s %s from %s: %s in %s.", removed, show_build(&removal->build, scope->id_digits).text,
			  removal->first->name, text_size(removal->swept.bytes).text,
			  text_count(removal->swept.segments, "segment").text);
	if (collection->merged)
		show_line("%s %s.", dry_run ? "Would merge" : "Merged", text_count(collection->merged, "segment").text);
	if (collection->stale.temporaries)
		show_line("%s %s (%s).", removed,
			  text_count(collection->stale.temporaries, "stale temporary file").text,
			  text_size(collection->stale.bytes).text);
	if (!collection->removals.count && !collection->merged && !collection->stale.temporaries)
		show_line("Nothing %s in %s.", scope->failed ? "was done" : "to do", scope->store.root.path);
	else if (!dry_run)
		show_line("%s went from %s to %s.", scope->store.root.path, text_size(collection->bytes_before).text,
			  text_size(collection->bytes_after).text);
}

static void print_mending(struct scope *scope, const struct mend_result *result)
{
	struct store_reason reason;

	if (scope_begin_report(scope)) {
		json_bool(&scope->json, "dry_run", scope->maintenance.dry_run);
		json_number(&scope->json, "set", result->set);
		json_number(&scope->json, "owned_by_others", result->foreign);
		return;
	}
	store_reason_explain(&reason, scope->invocation, &scope->store);
	show_line("%s the rights of %s of %s (%s).", scope->maintenance.dry_run ? "Would set" : "Set",
		  text_count(result->set, "part").text, scope->store.root.path, reason.text);
	if (result->foreign)
		show_line("Left %s of other users, who can run the same command; root can do it for all.",
			  text_count(result->foreign, "part").text);
}

/* scope_open() would refuse the very store that needs this. */
static int fix_rights(const struct invocation *invocation)
{
	cleanup_scope struct scope scope = SCOPE_CLOSED;
	struct mend_result result;
	struct error err;

	scope_init(&scope, invocation);
	if (store_locate_to_mend(&scope.store, invocation->settings.store, &invocation->context, &err) < 0 ||
	    mend_rights(&scope.store, &scope.maintenance, &result, &err) < 0) {
		text_say("%s", err.text);
		return EXIT_FAULT;
	}
	print_mending(&scope, &result);
	return scope_end_report(&scope);
}

static int gc_main(const struct invocation *invocation)
{
	cleanup(free_collection) struct collection collection = { .scope = SCOPE_CLOSED };
	const char *age = cli_flag(invocation, "older-than");

	if (cli_flag(invocation, "fix-rights") &&
	    (age || cli_flag(invocation, "build") || invocation->settings.source[KEY_LIBRARY] == FROM_OPTION))
		return cli_usage_error(&command_gc, "--fix-rights removes no builds, so give it by itself");
	if (cli_flag(invocation, "fix-rights"))
		return fix_rights(invocation);
	collection.by_age = age != NULL;
	/* Whoever types a bare 30 means days, and seconds would remove everything. */
	if (age && (!settings_parse_duration(age, &collection.age) || (collection.age && !strpbrk(age, "smhdwSMHDW"))))
		return cli_usage_error(&command_gc, "--older-than takes an age with its unit, such as 90d, not \"%s\"",
				       age);

	const int status = scope_open(&collection.scope, invocation, SCOPE_WHOLE);
	if (status)
		return status;
	collect(&collection);
	if (scope_begin_report(&collection.scope))
		print_json(&collection);
	else
		print_text(&collection);
	return scope_end_report(&collection.scope);
}

static const struct flag flags[] = {
	{ "build", "ID", "remove the build of MIOpen whose id starts so" },
	{ "library", "LIB", "remove the build of this libMIOpen" },
	{ "older-than", "AGE", "remove builds that no persist step has used for so long: 12h, 90d, 26w" },
	{ "fix-rights", NULL, "only let those write the store who can write its parent, and no others" },
	FLAG_DRY_RUN,
	FLAG_JSON,
	FLAGS_END,
};

const struct command command_gc = {
	.name = "gc",
	.summary = "compact the store, and remove builds by id or by age",
	.description = "Merges the store's segments and removes what killed writers left behind. No entry goes unless\n"
		       "you ask for builds to be removed: under all names, unless --name is given. Only persist steps\n"
		       "record their use, so try --dry-run first if jobs use readonly. Jobs may run meanwhile.\n",
	.examples = "  miopen-cache gc\n"
		    "  miopen-cache gc --older-than 90d --dry-run\n"
		    "  miopen-cache gc --build 3fa9c1d2\n",
	.flags = flags,
	.main = gc_main,
};
