/* miopen-cache verify: checks every segment and kernel, and on request keeps only what is sound. */
#include "store/verify.h"

#include "cli/commands.h"
#include "cli/scope.h"
#include "util/text.h"

static void print_json(struct scope *scope, const struct verify_result *result)
{
	struct json *json = &scope->json;

	json_bool(json, "dry_run", scope->maintenance.dry_run);
	json_number(json, "segments", result->segments);
	json_number(json, "bytes", result->bytes);
	json_number(json, "sound_entries", result->entries);
	json_number(json, "lost_entries", result->lost);
	json_number(json, "damaged", result->faults);
	json_number(json, "repaired", result->repaired);
}

static void print_text(const struct scope *scope, const struct verify_result *result, bool repairing)
{
	const char *path = scope->store.root.path;

	if (scope->store.root.fd < 0) {
		show_line("%s does not exist yet, so there is nothing to check.", path);
		return;
	}
	show_line("Checked %s in %s (%s) of %s: %s.", show_entries(result->entries + result->lost).text,
		  text_count(result->segments, "segment").text, text_size(result->bytes).text, path,
		  result->faults ? text_count(result->faults, "fault").text : "all is sound");
	if (result->lost)
		show_line("Lost: %s. Jobs will make %s again.", show_entries(result->lost).text,
			  result->lost == 1 ? "it" : "them");
	if (result->repaired)
		show_line("%s %s, keeping all that is sound.", scope->maintenance.dry_run ? "Would repair" : "Repaired",
			  text_count(result->repaired, "segment").text);
	if (result->faults && !repairing)
		show_line("To keep all that is sound and drop the rest: miopen-cache verify --repair");
}

static int verify_main(const struct invocation *invocation)
{
	cleanup_scope struct scope scope = SCOPE_CLOSED;
	const bool repairing = cli_flag(invocation, "repair") != NULL;
	const int status = scope_open(&scope, invocation, SCOPE_WHOLE);
	struct verify_result result = { 0 };
	struct error err;

	if (status)
		return status;
	scope_start_progress(&scope, "Checking", 1);
	array_for_each(shelf, &scope.shelves) {
		if (verify_shelf(&scope.store, shelf, repairing, &scope.maintenance, &result, &err) < 0) {
			scope_fault(&scope, err.text);
			result.faults++;
		}
	}
	if (scope_begin_report(&scope))
		print_json(&scope, &result);
	else
		print_text(&scope, &result, repairing);
	scope_end_report(&scope);
	return result.faults > (scope.maintenance.dry_run ? 0 : result.repaired) ? EXIT_FAULT : 0;
}

static const struct flag flags[] = {
	{ "repair", NULL, "replace each damaged segment with its sound entries" },
	FLAG_DRY_RUN,
	FLAG_BUILD,
	FLAG_LIBRARY,
	FLAG_JSON,
	FLAGS_END,
};

const struct command command_verify = {
	.name = "verify",
	.summary = "check every segment and kernel, and repair what is damaged",
	.description = "Checks every checksum in the store, and every kernel's length and MD5, and names what is bad.\n"
		       "It exits with 1 if a fault remains. Jobs may run meanwhile.\n",
	.examples = "  miopen-cache verify\n"
		    "  miopen-cache verify --repair --store /project/p42/miopen-cache\n",
	.flags = flags,
	.main = verify_main,
};
