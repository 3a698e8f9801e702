/* miopen-cache forget: withdraws entries, so that jobs make them anew. */
#include "store/forget.h"

#include <strings.h>

#include "cli/commands.h"
#include "cli/entries.h"
#include "cli/selector.h"

struct shelf_selector {
	const struct selector *selector;
	enum file_kind kind;
};

static bool matches_on_shelf(void *context, const struct entry *entry)
{
	const struct shelf_selector *on_shelf = context;

	return selector_matches(on_shelf->selector, on_shelf->kind, entry);
}

static bool matches(const void *selector, enum file_kind kind, const struct entry *entry)
{
	return selector_matches(selector, kind, entry);
}

static int read_selector(struct selector *selector, const struct invocation *invocation)
{
	const char *job = cli_flag(invocation, "job"), *user = cli_flag(invocation, "user");
	const char *kind = cli_flag(invocation, "kind");
	struct error err;

	*selector = (struct selector){ .kernel = cli_flag(invocation, "kernel"), .key = cli_flag(invocation, "key") };
	if (!job && !user && !selector->kernel && !selector->key)
		return cli_usage_error(&command_forget, "say what to forget, with --kernel, --key, --job or --user");
	if ((job && selector_set_job(selector, job, &err) < 0) || (user && selector_set_user(selector, user, &err) < 0))
		return cli_usage_error(&command_forget, "%s", err.text);
	for (enum file_kind known = FILE_UNKNOWN + 1; kind && known < FILE_KINDS; known++)
		if (!strcasecmp(kind, kind_traits(known)->word))
			selector->kind = kind_traits(known)->word;
	if (kind && !selector->kind)
		return cli_usage_error(&command_forget, "unknown kind \"%s\"; use kernel, find or perf", kind);
	return 0;
}

static void forget_all(struct scope *scope, const struct selector *selector, struct counts *counts)
{
	cleanup_free uint64_t *by_shelf = calloc(scope->shelves.count + 1, sizeof *by_shelf);

	if (!by_shelf) {
		scope_fault(scope, "cannot forget: out of memory");
		return;
	}
	scope_start_progress(scope, "Searching", 1);
	array_for_each(shelf, &scope->shelves) {
		struct shelf_selector on_shelf = { selector, files_kind(shelf->file) };
		const struct forget_request request = { .store = &scope->store,
							.shelf = shelf,
							.origin = scope_origin(scope),
							.matches = matches_on_shelf,
							.context = &on_shelf };
		const struct shelf *twin = scope_twin(&scope->shelves, shelf);
		const uint64_t counted = twin ? by_shelf[twin - scope->shelves.items] : 0;
		uint64_t *forgotten = &by_shelf[shelf - scope->shelves.items];
		struct error err;

		if (forget_entries(&request, &scope->maintenance, forgotten, &err) < 0)
			scope_fault(scope, err.text);
		counts_add(counts, on_shelf.kind, *forgotten > counted ? *forgotten - counted : 0);
	}
}

static int forget_main(const struct invocation *invocation)
{
	cleanup_scope struct scope scope = SCOPE_CLOSED;
	struct counts counts = { 0 };
	struct selector selector;
	int status = read_selector(&selector, invocation);

	if (status || (status = scope_open(&scope, invocation, SCOPE_WHOLE)))
		return status;
	forget_all(&scope, &selector, &counts);

	const bool in_json = scope_begin_report(&scope), dry_run = scope.maintenance.dry_run;
	if (in_json) {
		json_bool(&scope.json, "dry_run", dry_run);
		show_counts_json(&scope.json, "forgotten", &counts);
	}
	if (dry_run)
		entries_list(&scope, matches, &selector);
	if (!in_json)
		show_line("%s %s in %s.", dry_run ? "Would forget" : "Forgot", show_counts(&counts).text,
			  scope.store.root.path);
	if (!in_json && !counts_total(&counts) && !scope.failed && (selector.kernel || selector.key))
		show_line("A pattern must fit a whole name or key, as '*conv*' would; status --entries lists them.");
	return scope_end_report(&scope);
}

static const struct flag flags[] = {
	{ "kernel", "PATTERN", "kernels whose name, or name and arguments, fit this shell pattern" },
	{ "key", "PATTERN", "entries of any kind whose key fits, as status --entries shows it" },
	{ "job", "ID", "what this job saved" },
	{ "user", "USER", "what this user saved: a name or a uid" },
	{ "kind", "KIND", "of those, only this kind: kernel, find or perf" },
	FLAG_DRY_RUN,
	FLAG_BUILD,
	FLAG_LIBRARY,
	FLAG_JSON,
	FLAGS_END,
};

const struct command command_forget = {
	.name = "forget",
	.summary = "withdraw entries by kernel, key, job or user",
	.description = "Withdraws the entries that fit all the given options, under all names unless --name is given.\n"
		       "Later jobs make them anew. A job that is still running cannot bring them back.\n",
	.examples = "  miopen-cache forget --job 81234 --dry-run\n"
		    "  miopen-cache forget --kernel 'naive_conv*'\n"
		    "  miopen-cache forget --user bob --kind find\n",
	.flags = flags,
	.main = forget_main,
};
