/* miopen-cache export: plain files that MIOpen uses without us, as a user's cache or as a system directory. */
#include "cli/commands.h"
#include "cli/export/left_out.h"
#include "cli/export/outdir.h"
#include "cli/export/render.h"
#include "cli/export/sysdir.h"
#include "cli/inventory.h"
#include "cli/naming.h"
#include "util/text.h"

struct export
{
	struct scope scope;
	struct sources seeds;
	char top[PATH_MAX];
	bool as_system;
	struct sysdir system;
	struct names gpus;
	ARRAY(struct rendering) renderings;
	struct names copies; /* of the system directory's files */
	struct names written;
	struct counts served, inherited;
	struct left_out left_out;
	bool has_other_kernels; /* that were compiled under other variables */
};

static void free_export(struct export *export)
{
	array_for_each(rendering, &export->renderings)
		names_free(&rendering->files);
	free(export->renderings.items);
	names_free(&export->gpus);
	names_free(&export->copies);
	names_free(&export->written);
	names_free(&export->left_out.switches);
	sysdir_close(&export->system);
	sources_close(&export->seeds);
	scope_close(&export->scope);
}

/* Adds the seeds' shelves to the scope's, as a job is served both. */
static void open_seeds(struct export *export)
{
	struct scope *scope = &export->scope;
	const struct step step = { .settings = scope->invocation->settings, .context = scope->invocation->context };
	struct notes notes = { .count = 0 };
	struct error err;

	sources_open(&export->seeds, &step, &notes);
	for (unsigned i = 0; i < notes.count; i++)
		scope_fault(scope, notes.items[i].text);
	for (size_t i = 0; i < export->seeds.seed_count; i++)
		if (layout_list_shelves(&export->seeds.seeds[i], scope->name, &scope->shelves, &err) < 0)
			scope_fault(scope, err.text);
}

static int choose_shelves(struct export *export)
{
	struct scope *scope = &export->scope;
	const char *prefix = cli_flag(scope->invocation, "build");
	int status;

	open_seeds(export);
	if (scope->shelves.count && !*scope->build.id &&
	    (status = scope_choose_build(scope, &scope->shelves, prefix ? prefix : "")))
		return status;
	scope_narrow(&scope->shelves, scope->build.id, scope->gpu);
	array_for_each(shelf, &scope->shelves)
		inventory_learn_build(&scope->build, scope, shelf);
	if (scope->shelves.count)
		return 0;
	text_say("%s holds nothing under the name %s%s%.*s%s%s; see miopen-cache status", scope->store.root.path,
		 scope->name, *scope->build.id ? " of build " : "", scope->id_digits, scope->build.id,
		 scope->gpu ? " for " : "", scope->gpu ? scope->gpu : "");
	return EXIT_FAULT;
}

static struct rendering *rendering_of(struct export *export, const char *name)
{
	array_for_each(rendering, &export->renderings)
		if (!strcmp(rendering->name, name))
			return rendering;
	return NULL;
}

static int plan_file(struct export *export, const char *file)
{
	char name[FILE_PATH_SIZE];

	if (!export->as_system || !files_system_name(file, name))
		text_copy(name, sizeof name, file);

	const char *beneath = export->as_system ? sysdir_find(&export->system, name) : NULL;
	struct rendering *rendering = rendering_of(export, name);
	if (!rendering && !(rendering = array_add(&export->renderings)))
		return -1;
	text_copy(rendering->name, sizeof rendering->name, name);
	if (beneath)
		text_format(rendering->beneath, sizeof rendering->beneath, "%s/%s", export->system.dir.path, beneath);
	return names_add_once(&rendering->files, file);
}

static int plan_files(struct export *export)
{
	char gpu[FILE_GPU_SIZE], kernels[FILE_PATH_SIZE];

	array_for_each(shelf, &export->scope.shelves) {
		if (strcmp(shelf->build, scope_build_of(&export->scope, shelf->file).id) != 0)
			export->has_other_kernels = true;
		else if (plan_file(export, shelf->file) < 0 ||
			 (files_gpu(shelf->file, gpu) && names_add_once(&export->gpus, gpu) < 0))
			return -1;
	}
	if (!export->as_system)
		return 0;
	/* A store has no kernels where the system's were enough. */
	array_for_each(each, &export->gpus) {
		naming_kernel_file(*each, NULL, kernels);
		if (plan_file(export, kernels) < 0)
			return -1;
	}
	array_for_each(name, &export->system.files)
		if (!rendering_of(export, *name) && sysdir_is_needed(*name, &export->gpus) &&
		    names_add(&export->copies, *name) < 0)
			return -1;
	return 0;
}

/* A record that was made without AMD's find database must not hide that database's. An exported system directory
 * takes the place of the library's, so it has a find database to hide only if we merged one in. */
static int read_context(struct export *export, struct error *err)
{
	struct scope *scope = &export->scope;
	const char *given = cli_flag(scope->invocation, "system");

	/* To a job, a variable that names nothing means no system directory. */
	if (sysdir_open(&export->system, given, &scope->build, err) < 0 &&
	    (given || export->as_system || err->code != ENOENT))
		return -1;
	const bool has_find_db =
		sysdir_has_find_db(&export->system) || (!export->system.is_known && !export->as_system);

	return scope_read_context(&scope->context, (struct circumstances){ .has_system_find_db = has_find_db }, err);
}

static int plan(struct export *export, struct error *err)
{
	const struct invocation *invocation = export->scope.invocation;

	if (read_context(export, err) < 0)
		return -1;
	if (plan_files(export) < 0)
		return error_errno(err, ENOMEM, "cannot export");
	if (cli_flag(invocation, "force"))
		return 0;
	array_for_each(rendering, &export->renderings)
		if (outdir_check_free(export->top, rendering->name, err) < 0)
			return -1;
	array_for_each(name, &export->copies)
		if (outdir_check_free(export->top, *name, err) < 0)
			return -1;
	return 0;
}

static void start_progress(struct export *export)
{
	struct scope *scope = &export->scope;
	struct stat status;

	scope_start_progress(scope, "Exporting", 2);
	array_for_each(rendering, &export->renderings)
		if (stat(rendering->beneath, &status) == 0)
			scope->progress.total += 2 * (uint64_t)status.st_size;
}

static void count(struct export *export, const struct rendering *rendering)
{
	const enum file_kind kind = files_kind(rendering->files.items[0]);
	uint64_t twice = 0;

	/* The same kernels, in both of the directories where a release may look. */
	array_for_each(other, &export->renderings)
		if (other < rendering && !strcmp(basename(other->name), basename(rendering->name)))
			twice = other->served < rendering->served ? other->served : rendering->served;
	counts_add(&export->served, kind, rendering->served - twice);
	counts_add(&export->inherited, kind, rendering->inherited);
}

static int write_all(struct export *export, struct error *err)
{
	start_progress(export);
	array_for_each(rendering, &export->renderings) {
		if (render_file(rendering, &export->scope, &export->seeds, export->top, err) < 0)
			return -1;
		count(export, rendering);
		array_for_each(file, &rendering->files)
			if (files_traits(*file)->has_switches &&
			    left_out_count(&export->left_out, &export->scope, &export->seeds, *file, err) < 0)
				return -1;
		if (rendering->served + rendering->inherited && names_add(&export->written, rendering->name) < 0)
			return error_errno(err, ENOMEM, "cannot export");
	}
	array_for_each(name, &export->copies) {
		if (sysdir_copy(&export->system, *name, export->top, err) < 0)
			return -1;
		if (names_add(&export->written, *name) < 0)
			return error_errno(err, ENOMEM, "cannot export");
	}
	return export->written.count ? 0 : error_set(err, ENOENT, "there is no live entry to export");
}

static void print_json(struct export *export)
{
	struct scope *scope = &export->scope;
	struct json *json = &scope->json;

	json_string(json, "directory", export->top);
	json_string(json, "name", scope->name);
	json_string(json, "build", scope->build.id);
	json_optional(json, "version", scope->build.version);
	json_optional(json, "switches", scope->context.switches);
	json_optional(json, "compiled_with", scope->context.code);
	show_counts_json(json, "exported", &export->served);
	json_number(json, "unsuited_find_records", export->left_out.find_records);
	json_string(json, "system", export->system.dir.fd < 0 ? NULL : export->system.dir.path);
	show_counts_json(json, "from_system", &export->inherited);
	json_strings(json, "files", &export->written);
}

static void print_left_out(const struct export *export)
{
	const struct context *context = &export->scope.context;
	char made[4 * SWITCHES_SIZE] = "";

	array_for_each(switches, &export->left_out.switches)
		text_append(made, sizeof made, "%s%s", *made ? "; " : "", show_switches(*switches));
	if (export->left_out.find_records)
		show_line("Left out %s made under other settings (%s) than this command's (%s).",
			  text_count(export->left_out.find_records, "find record").text, made,
			  show_switches(context->switches));
	if (export->left_out.find_records && !export->system.is_known && !export->as_system)
		show_line("The library is out of reach here, so it was taken to have AMD's find database; --system DIR "
			  "names its system directory.");
	if (export->has_other_kernels)
		show_line("Left out the kernels that were compiled under other variables; miopen-cache status names "
			  "them.");
}

static void print_text(const struct export *export)
{
	const struct scope *scope = &export->scope;

	show_line("Exported %s of %s to %s.", show_counts(&export->served).text,
		  show_build(&scope->build, scope->id_digits).text, export->top);
	if (*scope->context.code)
		show_line("Use it only for programs that start with %s: MIOpen cannot tell these kernels from others.",
			  scope->context.code);
	if (*scope->context.switches && export->served.find_records)
		show_line("The find records are those served under %s.", scope->context.switches);
	if (!export->as_system) {
		show_line("To use it, point MIOPEN_USER_DB_PATH and MIOPEN_CUSTOM_CACHE_DIR at a writable copy.");
		return;
	}
	if (export->system.dir.fd >= 0)
		show_line("From %s: merged %s, and copied %s.", export->system.dir.path,
			  show_counts(&export->inherited).text, text_count(export->copies.count, "file").text);
	else
		show_line("The library's own system directory was not found. If it has one, export again with --system "
			  "DIR, or MIOpen will miss AMD's tunings and models.");
	show_line("To use it, point MIOPEN_SYSTEM_DB_PATH or the key sysdb at it.");
}

static int export_main(const struct invocation *invocation)
{
	cleanup(free_export) struct export export = { .scope = SCOPE_CLOSED,
						      .seeds.store.root.fd = -1,
						      .as_system = cli_flag(invocation, "sysdb") != NULL,
						      .system = SYSDIR_CLOSED };
	struct scope *scope = &export.scope;
	struct error err;
	int status;

	if (invocation->operand_count != 1 || !**invocation->operands)
		return cli_usage_error(&command_export, "name one directory to write to");
	text_copy(export.top, sizeof export.top, *invocation->operands);
	if ((status = scope_open(scope, invocation, SCOPE_AS_A_JOB)) || (status = choose_shelves(&export)))
		return status;

	const bool whole = plan(&export, &err) == 0 && write_all(&export, &err) == 0;
	if (!whole)
		scope_fault(scope, err.text);
	if (scope_begin_report(scope)) {
		print_json(&export);
		return scope_end_report(scope);
	}
	if (whole)
		print_text(&export);
	print_left_out(&export);
	return scope_end_report(scope);
}

static const struct flag flags[] = {
	{ "sysdb", NULL, "write a complete system directory, with a .kdb" },
	{ "system", "DIR", "the library's own system directory (default: where MIOpen would look)" },
	FLAG_BUILD,
	FLAG_LIBRARY,
	{ "gpu", "GPU", "only this GPU's files, such as gfx90a6e" },
	{ "force", NULL, "replace files that are in DIR already" },
	FLAG_JSON,
	FLAGS_END,
};

const struct command command_export = {
	.name = "export",
	.summary = "write plain MIOpen files, for an image or a colleague",
	.operands = "DIR",
	.description =
		"Writes what a job with this environment would be served, seeds included, as files that one\n"
		"build of MIOpen uses by itself. A user's cache must be writable; a system directory need not be.\n",
	.examples = "  miopen-cache export warm-cache\n"
		    "  miopen-cache export image/miopen-db --sysdb --library /opt/rocm/lib/libMIOpen.so\n",
	.flags = flags,
	.main = export_main,
};
