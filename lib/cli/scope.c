#include "cli/scope.h"

#include <fcntl.h>
#include <strings.h>

#include "cli/naming.h"
#include "node/step.h"
#include "util/text.h"

enum {
	LEAST_ID_DIGITS = 8,
	MOST_FAULTS_KEPT = 10000
};

void scope_fault(struct scope *scope, const char *text)
{
	scope->failed = true;
	/* The shelves below one bad directory all meet the same fault. */
	if (names_contain(&scope->faults, text))
		return;
	if (scope->faults.count < MOST_FAULTS_KEPT && names_add(&scope->faults, text) == 0 && scope->json.stream)
		return;
	progress_clear(&scope->progress);
	fflush(stdout);
	text_say("%s", text);
}

static void on_fault(void *scope, const char *text)
{
	scope_fault(scope, text);
}

static void on_progress(void *scope, uint64_t bytes)
{
	progress_add(&((struct scope *)scope)->progress, bytes);
}

static bool try_scratch(struct dir *scratch, const char *path, struct error *err)
{
	cleanup_close int probe = dir_open(scratch, path, err) < 0 ? -1 : fs_open_scratch(scratch, err);

	if (probe < 0)
		dir_close(scratch);
	return probe >= 0;
}

static int open_scratch(struct dir *scratch, const struct invocation *invocation, struct error *err)
{
	const char *own = getenv("TMPDIR");
	char template[PATH_MAX], path[PATH_MAX];

	if (own && *own && try_scratch(scratch, own, err))
		return 0;
	for (const char *list = invocation->settings.local; template_next(&list, template);)
		if (template_expand(template, &invocation->context, path, err) == 0 && try_scratch(scratch, path, err))
			return 0;
	if (try_scratch(scratch, "/tmp", err))
		return 0;
	text_append(err->text, sizeof err->text, "; set TMPDIR to a directory that you can write");
	return -1;
}

struct library_id scope_library_of(const struct shelves *shelves, const struct shelf *shelf)
{
	const size_t digits = context_library_digits(shelf->build);
	struct library_id id;

	text_format(id.text, sizeof id.text, "%.*s", (int)digits, shelf->build);
	/* A long id was cut to make room for the hash of the code. */
	for (size_t i = 0; shelf->build[digits] && i < shelves->count; i++) {
		const char *other = shelves->items[i].build;

		if (!other[context_library_digits(other)] && context_is_of_library(shelf->build, other))
			text_copy(id.text, sizeof id.text, other);
	}
	return id;
}

static int list_libraries(const struct shelves *shelves, struct names *ids)
{
	array_for_each(shelf, shelves)
		if (names_add_once(ids, scope_library_of(shelves, shelf).text) < 0)
			return -1;
	return 0;
}

static int count_id_digits(const struct shelves *shelves)
{
	cleanup(names_free) struct names ids = { 0 };
	int digits = LEAST_ID_DIGITS;

	list_libraries(shelves, &ids);
	array_for_each(a, &ids)
		for (char **b = ids.items; b < a; b++)
			while (!strncmp(*a, *b, (size_t)digits))
				digits++;
	return digits;
}

static int refuse_build(const struct scope *scope, const struct names *choices, bool ambiguous, const char *prefix)
{
	char list[700] = "";

	array_for_each(id, choices)
		text_append(list, sizeof list, "%s%s", *list ? ", " : "", *id);
	if (ambiguous && !*prefix)
		return cli_usage_error(scope->invocation->command,
				       "there are several builds; choose with --library LIB, or --build and one of %s",
				       list);
	if (ambiguous)
		return cli_usage_error(scope->invocation->command, "--build %s fits several builds: %s", prefix, list);
	text_say("no build's id starts with \"%s\"; %s%s", prefix, *list ? "there are " : "the cache is empty", list);
	return EXIT_FAULT;
}

int scope_choose_build(struct scope *scope, const struct shelves *shelves, const char *prefix)
{
	cleanup(names_free) struct names all = { 0 }, fitting = { 0 };
	const char *chosen = NULL;
	bool whole = list_libraries(shelves, &all) == 0;

	array_for_each(id, &all) {
		if (!strcasecmp(*id, prefix))
			chosen = *id;
		if (!strncasecmp(*id, prefix, strlen(prefix)))
			whole &= names_add(&fitting, *id) == 0;
	}
	if (!whole) {
		text_say("cannot list the builds: %s", strerror(ENOMEM));
		return EXIT_FAULT;
	}
	if (!chosen && fitting.count != 1)
		return refuse_build(scope, fitting.count ? &fitting : &all, fitting.count > 0, prefix);
	text_copy(scope->build.id, sizeof scope->build.id, chosen ? chosen : fitting.items[0]);
	return 0;
}

static int identify_library(struct scope *scope, bool with_version, struct error *err)
{
	const struct invocation *invocation = scope->invocation;
	char path[PATH_MAX];

	if (template_expand(invocation->settings.library, &invocation->context, path, err) < 0)
		return -1;
	return library_identify(path, with_version, &scope->build, err);
}

void scope_narrow(struct shelves *shelves, const char *build, const char *gpu)
{
	char its_gpu[FILE_GPU_SIZE];
	size_t kept = 0;

	array_for_each(shelf, shelves)
		if ((!build || context_is_of_library(shelf->build, build)) &&
		    (!gpu || !files_gpu(shelf->file, its_gpu) || !strcmp(its_gpu, gpu)))
			shelves->items[kept++] = *shelf;
	shelves->count = kept;
}

const struct shelf *scope_twin(const struct shelves *shelves, const struct shelf *shelf)
{
	for (const struct shelf *other = shelves->items; other < shelf; other++)
		if (!strcmp(other->name, shelf->name) && !strcmp(other->build, shelf->build) &&
		    !strcmp(basename(other->file), basename(shelf->file)))
			return other;
	return NULL;
}

int scope_read_context(struct context *context, struct circumstances circumstances, struct error *err)
{
	cleanup(buffer_free) struct buffer environment = { 0 };

	if (variables_own(&environment) < 0)
		return error_errno(err, ENOMEM, "cannot read the environment");
	context_of(context, buffer_bytes(&environment), circumstances);
	return 0;
}

struct build scope_build_of(const struct scope *scope, const char *file)
{
	return context_build_for(&scope->context, files_kind(file), &scope->build);
}

struct shelf scope_shelf(const struct scope *scope, const char *file)
{
	return shelf_of(scope->name, file, scope_build_of(scope, file).id);
}

void scope_init(struct scope *scope, const struct invocation *invocation)
{
	scope->invocation = invocation;
	scope->json.stream = cli_flag(invocation, "json") ? stdout : NULL;
	scope->maintenance = (struct maintenance){ .scratch = &scope->scratch,
						   .dry_run = cli_flag(invocation, "dry-run") != NULL,
						   .fault = on_fault,
						   .progress = on_progress,
						   .context = scope };
}

int scope_open(struct scope *scope, const struct invocation *invocation, enum scope_kind kind)
{
	const struct settings *settings = &invocation->settings;
	const char *prefix = cli_flag(invocation, "build");
	const bool named_library = settings->source[KEY_LIBRARY] == FROM_OPTION;
	const bool by_library = *settings->library && !prefix && (named_library || kind == SCOPE_AS_A_JOB);
	struct error err;

	scope_init(scope, invocation);
	scope->name = kind == SCOPE_AS_A_JOB || settings->source[KEY_NAME] >= FROM_VARIABLE ? settings->name : NULL;
	scope->gpu = cli_flag(invocation, "gpu");
	if (scope->gpu && !naming_is_gpu(scope->gpu))
		return cli_usage_error(invocation->command,
				       "--gpu takes the start of MIOpen's file names, with the count of CUs, such as "
				       "gfx90a6e or gfx1030_36, not \"%s\"",
				       scope->gpu);
	if (prefix && named_library)
		return cli_usage_error(invocation->command, "give --build or --library, not both");
	if ((by_library && identify_library(scope, kind == SCOPE_AS_A_JOB, &err) < 0) ||
	    scope_read_context(&scope->context, (struct circumstances){ .has_system_find_db = true }, &err) < 0 ||
	    open_scratch(&scope->scratch, invocation, &err) < 0 ||
	    store_locate(&scope->store, settings->store, &invocation->context, &err) < 0 ||
	    layout_list_shelves(&scope->store, scope->name, &scope->shelves, &err) < 0) {
		text_say("%s", err.text);
		return EXIT_FAULT;
	}
	scope->id_digits = count_id_digits(&scope->shelves);
	if (kind == SCOPE_AS_A_JOB)
		return 0;

	const int status = prefix ? scope_choose_build(scope, &scope->shelves, prefix) : 0;
	if (*scope->build.id)
		scope_narrow(&scope->shelves, scope->build.id, NULL);
	return status;
}

enum lookup scope_next_spooled(struct cursor *cursor, struct error *err)
{
	const enum lookup found = cursor_next_sound(cursor, err);

	if (found != LOOKUP_FAILED && cursor->state != SEGMENT_SOUND)
		return error_set(err, EIO, "a temporary file in %s was damaged; set TMPDIR to another directory",
				 cursor->path);
	return found;
}

int scope_visit_file(const struct scope *scope, const char *path, enum file_kind kind,
		     const struct reader_visitor *visitor, struct error *err)
{
	cleanup_close int fd = fs_open_input(AT_FDCWD, path);
	const struct reader_source source = { .kind = kind,
					      .dir = &(struct dir){ .fd = AT_FDCWD },
					      .path = path,
					      .fd = fd,
					      .scratch = &scope->scratch,
					      .hand_edited = true };

	return fd < 0 ? error_errno(err, errno, "cannot read %s", path) : reader_visit(&source, visitor, NULL, err);
}

struct origin scope_origin(const struct scope *scope)
{
	return step_origin(&(struct step){ .context = scope->invocation->context });
}

uint64_t scope_measure(const struct store *store, const struct shelf *shelf)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	uint64_t bytes = 0;
	struct stat status;
	struct error err;

	if (layout_open_shelf(store, shelf, &dir, &err) < 0 || dir_list(&dir, &names, &err) < 0)
		return 0;
	array_for_each(name, &names)
		if (layout_stat_segment(&dir, *name, &status, &err) == LOOKUP_FOUND)
			bytes += (uint64_t)status.st_size;
	return bytes;
}

void scope_start_progress(struct scope *scope, const char *label, unsigned passes)
{
	progress_start(&scope->progress, label, 0);
	array_for_each(shelf, &scope->shelves)
		if (scope->progress.on_terminal)
			scope->progress.total += passes * scope_measure(&scope->store, shelf);
}

size_t scope_count_build(const struct shelves *shelves, const struct shelf *first)
{
	const struct library_id library = scope_library_of(shelves, first);
	const struct shelf *end = first + 1;

	while (end < shelves->items + shelves->count && !strcmp(end->name, first->name) &&
	       context_is_of_library(end->build, library.text))
		end++;
	return (size_t)(end - first);
}

void scope_print_table(struct scope *scope, struct table *table)
{
	if (table_flush(table, stdout) < 0)
		scope_fault(scope, "cannot print the table: out of memory");
}

bool scope_begin_report(struct scope *scope)
{
	progress_clear(&scope->progress);
	scope->progress.on_terminal = false;
	if (!scope->json.stream)
		return false;
	json_open(&scope->json, NULL, '{');
	json_string(&scope->json, "store", scope->store.root.path);
	return true;
}

int scope_end_report(struct scope *scope)
{
	if (scope->json.stream) {
		json_strings(&scope->json, "faults", &scope->faults);
		json_close(&scope->json, '}');
	}
	return scope->failed ? EXIT_FAULT : 0;
}

void scope_close(struct scope *scope)
{
	progress_clear(&scope->progress);
	store_close(&scope->store);
	dir_close(&scope->scratch);
	names_free(&scope->faults);
	free(scope->shelves.items);
}
