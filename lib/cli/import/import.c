/* miopen-cache import: takes in MIOpen's own cache files, and other stores. */
#include "cli/commands.h"
#include "cli/import/intake.h"
#include "util/text.h"

struct other_store {
	struct store store;
	struct shelves shelves;
};

struct import {
	struct scope scope;
	struct inputs inputs;
	struct destinations destinations;
	ARRAY(struct other_store) others;
	struct intake intake;
};

static void free_import(struct import *import)
{
	array_for_each(other, &import->others) {
		store_close(&other->store);
		free(other->shelves.items);
	}
	free(import->others.items);
	destinations_free(&import->destinations);
	inputs_free(&import->inputs);
	scope_close(&import->scope);
}

static int open_other(struct import *import, const char *path, struct error *err)
{
	const struct settings *settings = &import->scope.invocation->settings;
	struct other_store *other = array_add(&import->others);

	if (!other)
		return error_errno(err, ENOMEM, "cannot open %s", path);
	other->store = STORE_CLOSED;
	text_copy(other->store.root.path, sizeof other->store.root.path, path);
	if (store_reopen(&other->store, err) < 0)
		return -1;
	return layout_list_shelves(&other->store, settings->source[KEY_NAME] >= FROM_VARIABLE ? settings->name : NULL,
				   &other->shelves, err);
}

/* --build may name one that only a source has. */
static int choose_build(struct import *import, const char *prefix)
{
	struct scope *scope = &import->scope;
	struct shelves known = { 0 };
	struct error err;

	if (layout_list_shelves(&scope->store, NULL, &known, &err) < 0)
		scope_fault(scope, err.text);
	array_for_each(other, &import->others)
		layout_list_shelves(&other->store, NULL, &known, &err);

	const int status = scope_choose_build(scope, &known, prefix);
	free(known.items);
	return status;
}

static int plan(struct import *import, const struct invocation *invocation)
{
	struct scope *scope = &import->scope;
	const char *prefix = cli_flag(invocation, "build");
	const bool one_build = prefix || invocation->settings.source[KEY_LIBRARY] == FROM_OPTION;
	struct error err;
	int status;

	for (char **path = invocation->operands; *path; path++)
		inputs_add_path(&import->inputs, *path);
	array_for_each(path, &import->inputs.stores)
		if (open_other(import, *path, &err) < 0)
			scope_fault(scope, err.text);
	if (prefix && (status = choose_build(import, prefix)))
		return status;
	array_for_each(other, &import->others)
		scope_narrow(&other->shelves, one_build ? scope->build.id : NULL, scope->gpu);
	if (import->inputs.files.count && !*scope->build.id)
		return cli_usage_error(&command_import,
				       "%s does not say which build of MIOpen wrote it; add --library with the path of "
				       "that libMIOpen.so (miopen-cache doctor -- PROGRAM finds it)",
				       import->inputs.files.items->path);
	if (import->inputs.files.count)
		destinations_plan(&import->destinations, &import->inputs, scope->gpu);
	return 0;
}

static void take_all(struct import *import)
{
	struct scope *scope = &import->scope;
	uint64_t bytes = 0;

	array_for_each(destination, &import->destinations.list)
		bytes += destination->source->size;
	array_for_each(other, &import->others)
		array_for_each(shelf, &other->shelves)
			bytes += scope_measure(&other->store, shelf);
	progress_start(&scope->progress, "Importing", bytes);
	intake_files(&import->intake, &import->destinations);
	array_for_each(other, &import->others)
		intake_shelves(&import->intake, &other->store, &other->shelves);
}

static void print_json(struct import *import)
{
	const struct intake *intake = &import->intake;
	struct scope *scope = &import->scope;
	struct json *json = &scope->json;

	json_bool(json, "dry_run", scope->maintenance.dry_run);
	json_optional(json, "build", scope->build.id);
	json_optional(json, "version", scope->build.version);
	json_optional(json, "switches", scope->context.switches);
	json_optional(json, "compiled_with", scope->context.code);
	show_counts_json(json, "imported", &intake->imported);
	json_number(json, "replaced", intake->replaced);
	json_number(json, "present", intake->present);
	json_number(json, "differing", intake->differing);
	json_number(json, "forgotten", intake->forgotten);
	json_open(json, "skipped", '[');
	array_for_each(skipped, &import->inputs.skipped) {
		json_open(json, NULL, '{');
		json_string(json, "path", skipped->path);
		json_string(json, "reason", skipped->reason);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void print_text(const struct import *import)
{
	const struct intake *intake = &import->intake;
	const struct scope *scope = &import->scope;

	array_for_each(skipped, &import->inputs.skipped)
		show_line("Skipped %s: %s.", skipped->path, skipped->reason);
	show_line("%s %s into %s%s%s.", scope->maintenance.dry_run ? "Would import" : "Imported",
		  show_counts(&intake->imported).text, scope->store.root.path,
		  import->destinations.list.count ? " for " : "",
		  import->destinations.list.count ? show_build(&scope->build, scope->id_digits).text : "");
	if (intake->present)
		show_line("The store had %s already.", show_entries(intake->present).text);
	if (intake->replaced)
		show_line("That replaces or brings back %s.", show_entries(intake->replaced).text);
	if (intake->differing)
		show_line("Left out %s for which the store has another value; --replace takes yours.",
			  show_entries(intake->differing).text);
	if (intake->forgotten)
		show_line("Left out %s that the store was told to forget; --replace overrules that.",
			  show_entries(intake->forgotten).text);
	if (*scope->context.code && import->destinations.list.count && intake->imported.kernels)
		show_line("The kernels serve only programs that start with %s.", scope->context.code);
	if (*scope->context.switches && import->destinations.list.count && intake->imported.find_records)
		show_line("The find records count as made by programs that start with %s.", scope->context.switches);
}

static int import_main(const struct invocation *invocation)
{
	cleanup(free_import) struct import import = { .scope = SCOPE_CLOSED };
	struct scope *scope = &import.scope;
	int status;

	if (!invocation->operand_count)
		return cli_usage_error(&command_import, "name the files, directories or stores to import");
	import.inputs.scope = scope;
	import.intake = (struct intake){ .scope = scope, .replace = cli_flag(invocation, "replace") != NULL };
	if ((status = scope_open(scope, invocation, SCOPE_AS_A_JOB)) || (status = plan(&import, invocation)))
		return status;
	take_all(&import);
	if (!import.intake.files && !scope->failed)
		scope_fault(scope, import.inputs.skipped.count || import.others.count
					   ? "nothing that was found fits this build, name and GPU"
					   : "found no cache file of MIOpen's and no store; MIOpen's own are in "
					     "~/.cache/miopen and ~/.config/miopen");
	if (scope_begin_report(scope))
		print_json(&import);
	else
		print_text(&import);
	return scope_end_report(scope);
}

static const struct flag flags[] = {
	{ "library", "LIB", "the libMIOpen that wrote the files; of a store, take only its build" },
	{ "build", "ID", "likewise, by the start of an id that status shows" },
	{ "gpu", "GPU", "take only this GPU's, such as gfx90a6e; ARCH.kdb may need it" },
	{ "replace", NULL, "also take what differs from the store's value, or was forgotten" },
	FLAG_DRY_RUN,
	FLAG_JSON,
	FLAGS_END,
};

const struct command command_import = {
	.name = "import",
	.summary = "take in MIOpen's own caches, AMD's .kdb files or another store",
	.operands = "PATH...",
	.description =
		"Adds what the store lacks from files, trees of directories and other stores, and changes none of\n"
		"them. Files of another version of MIOpen are skipped and listed, and damaged ones give what is\n"
		"sound. Kernels are code: import only what you trust.\n",
	.examples = "  miopen-cache import ~/.cache/miopen ~/.config/miopen --library /opt/rocm/lib/libMIOpen.so\n"
		    "  miopen-cache import gfx90a.kdb --gpu gfx90a6e --library /opt/rocm/lib/libMIOpen.so\n"
		    "  miopen-cache import ~/.cache/miopen-cache --store /project/p42/miopen-cache\n",
	.flags = flags,
	.main = import_main,
};
