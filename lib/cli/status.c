/* miopen-cache status: which store is in use and why, how full it is, and what it holds. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/entries.h"
#include "cli/inventory.h"
#include "cli/store_reason.h"
#include "cli/this_step.h"
#include "store/room.h"
#include "util/table.h"
#include "util/text.h"

struct overview {
	struct store_reason reason;
	uint64_t bytes, segments, cap;
	bool cap_is_remembered;
	struct inventory inventory;
	bool is_in_step;
	struct step_counts step;
};

static void print_contexts_json(struct json *json, const struct inventory_row *row)
{
	json_open(json, "contexts", '[');
	array_for_each(context, &row->contexts) {
		json_open(json, NULL, '{');
		json_optional(json, "switches", context->words);
		json_number(json, "kernels", context->kernels);
		json_number(json, "find_records", context->find_records);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void print_step_json(struct json *json, const struct overview *overview)
{
	if (!overview->is_in_step) {
		json_null(json, "step");
		return;
	}
	json_open(json, "step", '{');
	json_string(json, "mode", settings_mode_name(overview->step.mode));
	json_number(json, "loaded", overview->step.tally.loaded);
	json_number(json, "compiled", overview->step.tally.compiled);
	show_counts_json(json, "saved", &overview->step.saved);
	json_close(json, '}');
}

static void print_json(struct scope *scope, const struct overview *overview)
{
	struct json *json = &scope->json;

	json_bool(json, "exists", scope->store.root.fd >= 0);
	json_string(json, "set_by", overview->reason.source);
	json_string(json, "template", overview->reason.template);
	json_optional(json, "group", overview->reason.group);
	json_number(json, "bytes", overview->bytes);
	json_number(json, "max_bytes", overview->cap);
	json_number(json, "segments", overview->segments);
	print_step_json(json, overview);
	json_open(json, "caches", '[');
	array_for_each(row, &overview->inventory) {
		json_open(json, NULL, '{');
		json_string(json, "name", row->name);
		json_string(json, "build", row->build.id);
		json_optional(json, "version", row->build.version);
		json_optional(json, "library", row->build.path);
		json_optional(json, "gpu", row->gpu);
		show_counts_json(json, NULL, &row->live);
		print_contexts_json(json, row);
		json_number(json, "forgotten", row->forgotten);
		json_number(json, "bytes", row->bytes);
		json_number(json, "segments", row->segments);
		show_origin_json(json, "last_saved", counts_total(&row->live) ? &row->newest : NULL);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void print_size(const struct overview *overview)
{
	const uint64_t cap = overview->cap;

	show_line("Size:   %s of %s (%.0f%%) in %s%s", text_size(overview->bytes).text, text_size(cap).text,
		  cap ? 100 * (double)overview->bytes / (double)cap : 100.0,
		  text_count(overview->segments, "segment").text,
		  overview->cap_is_remembered ? "; the store remembers that max_store" : "");
}

static void print_builds(const struct scope *scope, const struct inventory *inventory)
{
	array_for_each(row, inventory) {
		const struct build *build = &row->build;
		const struct inventory_row *first = inventory->items;

		while (strcmp(first->build.id, build->id) != 0)
			first++;
		if (first == row)
			show_line("Build:  %.*s is MIOpen %s%s%s", scope->id_digits, build->id,
				  *build->version ? build->version : "of an unknown version",
				  *build->path ? ", seen at " : "", build->path);
	}
}

static void print_table(struct scope *scope, const struct inventory *inventory)
{
	static const char *const titles[] = { "NAME", "BUILD", "GPU", "KERNELS", "FIND", "PERF", "SIZE", "LAST SAVED" };
	struct table table = { .alignment = "lllrrrrl" };

	for (size_t i = 0; i < COUNT_OF(titles); i++)
		table_cell(&table, "%s", titles[i]);
	array_for_each(row, inventory) {
		table_cell(&table, "%s", row->name);
		table_cell(&table, "%.*s", scope->id_digits, row->build.id);
		table_cell(&table, "%s", *row->gpu ? row->gpu : "all");
		table_cell(&table, "%" PRIu64, row->live.kernels);
		table_cell(&table, "%" PRIu64, row->live.find_records);
		table_cell(&table, "%" PRIu64, row->live.perf_records);
		table_cell(&table, "%s", text_size(row->bytes).text);
		table_cell(&table, "%s", counts_total(&row->live) ? show_origin(&row->newest).text : "-");
	}
	scope_print_table(scope, &table);
}

/* MIOpen's defaults get no row. */
static void print_contexts(struct scope *scope, const struct inventory *inventory)
{
	static const char *const titles[] = { "NAME", "BUILD", "GPU", "KERNELS", "FIND", "MADE UNDER" };
	struct table table = { .alignment = "lllrrl" };
	bool headed = false;

	array_for_each(row, inventory) {
		array_for_each(context, &row->contexts) {
			if (!*context->words)
				continue;
			for (size_t i = 0; !headed && i < COUNT_OF(titles); i++)
				table_cell(&table, "%s", titles[i]);
			headed = true;
			table_cell(&table, "%s", row->name);
			table_cell(&table, "%.*s", scope->id_digits, row->build.id);
			table_cell(&table, "%s", *row->gpu ? row->gpu : "all");
			table_cell(&table, "%" PRIu64, context->kernels);
			table_cell(&table, "%" PRIu64, context->find_records);
			table_cell(&table, "%s", context->words);
		}
	}
	if (!headed)
		return;
	puts("\nSome of these were not made under MIOpen's defaults:");
	scope_print_table(scope, &table);
}

static void print_step(const struct step_counts *step)
{
	show_line("Step:   %s; on this node so far it loaded %s from the cache, compiled %" PRIu64 ", and saved %s",
		  settings_mode_name(step->mode), text_count(step->tally.loaded, "kernel").text, step->tally.compiled,
		  show_counts(&step->saved).text);
}

static void print_text(struct scope *scope, const struct overview *overview)
{
	if (overview->is_in_step)
		print_step(&overview->step);
	show_line("Store:  %s (%s)", scope->store.root.path, overview->reason.text);
	if (scope->store.root.fd < 0) {
		show_line("It does not exist yet. The first job that saves to it will make it.");
		return;
	}
	print_size(overview);
	print_builds(scope, &overview->inventory);
	if (overview->inventory.count)
		print_table(scope, &overview->inventory);
	else
		show_line("It holds nothing%s%.*s%s%s.", *scope->build.id ? " of build " : "", scope->id_digits,
			  scope->build.id, scope->name ? " under the name " : "", scope->name ? scope->name : "");
	print_contexts(scope, &overview->inventory);
}

static int status_main(const struct invocation *invocation)
{
	cleanup_scope struct scope scope = SCOPE_CLOSED;
	const int status = scope_open(&scope, invocation, SCOPE_WHOLE);
	struct overview overview = { .bytes = 0 };
	struct error err;

	if (status)
		return status;
	overview.is_in_step = this_step_count(&overview.step);
	store_reason_explain(&overview.reason, invocation, &scope.store);
	overview.cap = room_cap(&scope.store, room_terms_of(&invocation->settings), &overview.cap_is_remembered);
	if (layout_measure(&scope.store, &overview.bytes, &overview.segments, &err) < 0)
		scope_fault(&scope, err.text);
	scope_start_progress(&scope, "Reading", 1);
	inventory_gather(&overview.inventory, &scope);
	if (scope_begin_report(&scope))
		print_json(&scope, &overview);
	else
		print_text(&scope, &overview);
	if (cli_flag(invocation, "entries")) {
		if (!scope.json.stream && overview.inventory.count)
			putchar('\n');
		entries_list(&scope, NULL, NULL);
	}
	inventory_free(&overview.inventory);
	return scope_end_report(&scope);
}

static const struct flag flags[] = {
	{ "entries", NULL, "also list each entry, with its origin" }, FLAG_BUILD, FLAG_LIBRARY, FLAG_JSON, FLAGS_END,
};

const struct command command_status = {
	.name = "status",
	.summary = "show which store is in use, how full it is and what it holds",
	.description = "Shows the store and why it is that one, its size beside its cap, and for each name, build of\n"
		       "MIOpen and GPU what it holds and who last added to it. Without --name it shows all names.\n"
		       "Inside a step it also shows what the step has loaded, compiled and saved on that node.\n",
	.examples = "  miopen-cache status\n"
		    "  miopen-cache status --account p42\n"
		    "  miopen-cache status --store /project/p42/miopen-cache --name tuned --entries\n",
	.flags = flags,
	.main = status_main,
};
