#include "transfer/cause.h"

#include "node/child.h"
#include "store/cursor.h"
#include "store/listing.h"
#include "util/text.h"

/* In work/. The first has a `struct supply` for each fetch; the second kind is empty, and its name says all. */
#define SUPPLIES_FILE "supplies"
#define COMPILED_FOR_PREFIX "compiled-for."

enum {
	MOST_FILES_LISTED = 8,
	MOST_NAMED = 3,
	ID_DIGITS = 8
};

void cause_start_supply(struct supply *supply, const struct profile *profile, const struct names *files)
{
	*supply = (struct supply){ .kernels = context_kernel_build(&profile->build, &profile->context),
				   .name_is_empty = !files->count,
				   .gpus = " " };
	text_copy(supply->library, sizeof supply->library, profile->build.id);
}

void cause_add_to_supply(struct supply *supply, const char *file, uint64_t entries)
{
	char gpu[FILE_GPU_SIZE];

	counts_add(&supply->entries, files_kind(file), entries);
	if (entries && files_traits(file)->holds_kernels && files_gpu(file, gpu))
		text_append(supply->gpus, sizeof supply->gpus, "%s ", gpu);
}

void cause_note_supply(const struct rundir *run, const struct supply *supply)
{
	rundir_append(run, SUPPLIES_FILE, supply, sizeof *supply);
}

void cause_note_compile(const struct rundir *run, const struct profile *profile, const char *file)
{
	char gpu[FILE_GPU_SIZE], name[NAME_MAX + 1];

	files_gpu(file, gpu);
	text_format(name, sizeof name, COMPILED_FOR_PREFIX "%s.%s",
		    context_kernel_build(&profile->build, &profile->context).id, gpu);
	rundir_append(run, name, "", 0);
}

#define END_STRING(field) ((field)[sizeof(field) - 1] = '\0')

bool cause_find_lack(const struct rundir *run, struct lack *lack)
{
	cleanup(buffer_free) struct buffer supplies = { 0 };
	cleanup(names_free) struct names names = dir_names(&run->work);
	struct supply *supply = &lack->supply;
	char prefix[NAME_MAX + 1], word[NAME_MAX + 3];

	if (fs_read_file(run->work.fd, SUPPLIES_FILE, 1 << 20, &supplies) < 0)
		return false;
	for (size_t at = 0; at + sizeof *supply <= supplies.size; at += sizeof *supply) {
		memcpy(supply, supplies.data + at, sizeof *supply);
		END_STRING(supply->library), END_STRING(supply->gpus);
		END_STRING(supply->kernels.id), END_STRING(supply->kernels.code);
		text_format(prefix, sizeof prefix, COMPILED_FOR_PREFIX "%s.", supply->kernels.id);
		array_for_each(name, &names) {
			if (!text_starts_with(*name, prefix))
				continue;
			text_copy(lack->gpu, sizeof lack->gpu, *name + strlen(prefix));
			text_format(word, sizeof word, " %s ", lack->gpu);
			if (!strstr(supply->gpus, word))
				return true;
		}
	}
	return false;
}

/* What the store and the seeds have instead, in words. */
struct others {
	struct names names, gpus, contexts, builds;
	struct names described; /* the ids that `contexts` and `builds` stand for */
	unsigned files_listed;
};

static void others_free(struct others *others)
{
	names_free(&others->names);
	names_free(&others->gpus);
	names_free(&others->contexts);
	names_free(&others->builds);
	names_free(&others->described);
}

static void list_level(const struct store *store, const struct shelf_path *path, size_t depth, struct names *names)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct error err;

	if (layout_open_part(store, path, depth, &dir, &err) == 0)
		dir_list(&dir, names, &err);
	names_sort(names);
}

static void find_names(struct others *others, const struct store *store, const char *own)
{
	cleanup(names_free) struct names names = { 0 };
	char quoted[NAME_MAX + 3];

	list_level(store, &(struct shelf_path){ { STORE_FORMAT } }, 1, &names);
	array_for_each(name, &names)
		if (**name != '.' && strcmp(*name, own) != 0 && text_format(quoted, sizeof quoted, "\"%s\"", *name))
			names_add_once(&others->names, quoted);
}

/* False if the shelf has no segment with a sound header. */
static bool read_build(const struct store *store, const struct shelf *shelf, struct build *build)
{
	cleanup_listing struct listing listing = { .cut = false };
	cleanup_dir struct dir dir = DIR_CLOSED;
	cleanup_cursor struct cursor *cursor = NULL;
	struct error err;

	if (layout_open_shelf(store, shelf, &dir, &err) < 0 || listing_take(&dir, &listing, &err) < 0 ||
	    !listing.segments.count || !(cursor = cursor_open(&dir, listing.segments.items[0], shelf, &err)) ||
	    !cursor->has_header)
		return false;
	*build = cursor->header.build;
	return true;
}

static void add_shelf(struct others *others, const struct lack *lack, const struct store *store,
		      const struct shelf *shelf)
{
	const bool is_of_library = context_is_of_library(shelf->build, lack->supply.library);
	struct names *list = is_of_library ? &others->contexts : &others->builds;
	char gpu[FILE_GPU_SIZE], text[300];
	struct build build;

	if (!strcmp(shelf->build, lack->supply.kernels.id)) {
		if (files_gpu(shelf->file, gpu) && *lack->gpu && strcmp(gpu, lack->gpu) != 0)
			names_add_once(&others->gpus, gpu);
		return;
	}
	if (list->count > MOST_NAMED || others->described.count > 3 * (size_t)MOST_NAMED ||
	    names_contain(&others->described, shelf->build) || names_add(&others->described, shelf->build) < 0 ||
	    !read_build(store, shelf, &build))
		return;
	if (is_of_library)
		text_format(text, sizeof text, "%s%s", *build.code ? "with " : "without such variables", build.code);
	else
		text_format(text, sizeof text, "%.*s%s%.200s%s", ID_DIGITS, build.id, *build.path ? " (" : "",
			    build.path, *build.path ? ")" : "");
	names_add_once(list, text);
}

static void find_kernels(struct others *others, const struct lack *lack, const struct store *store, const char *name)
{
	cleanup(names_free) struct names files = { 0 };
	struct shelf shelf = { .build = "0" };
	struct shelf_path path;
	struct error err;

	text_copy(shelf.name, sizeof shelf.name, name);
	layout_list_files(store, name, &files, &err);
	array_for_each(file, &files) {
		cleanup(names_free) struct names builds = { 0 };

		text_copy(shelf.file, sizeof shelf.file, *file);
		if (!files_traits(*file)->holds_kernels || others->files_listed++ >= MOST_FILES_LISTED ||
		    layout_spell(&shelf, &path, &err) < 0)
			continue;
		list_level(store, &path, SHELF_DEPTH - 1, &builds);
		array_for_each(id, &builds)
			if (segment_is_build_id(*id) && text_copy(shelf.build, sizeof shelf.build, *id))
				add_shelf(others, lack, store, &shelf);
	}
}

static void find_others(struct others *others, const struct step *step, const struct lack *lack,
			const struct sources *sources)
{
	for (size_t i = 0; i <= sources->seed_count; i++) {
		const struct store *store = i ? &sources->seeds[i - 1] : &sources->store;

		if (lack->supply.name_is_empty)
			find_names(others, store, step->settings.name);
		else
			find_kernels(others, lack, store, step->settings.name);
	}
}

/* Appends `before` and "a, b and c", unless the list is empty. */
static void append_list(struct note *cause, const char *before, const struct names *list)
{
	for (size_t i = 0; i < list->count && i <= MOST_NAMED; i++) {
		const bool is_last = i + 1 == list->count || i == MOST_NAMED;

		text_append(cause->text, sizeof cause->text, "%s%s",
			    !i	      ? before
			    : is_last ? " and "
				      : ", ",
			    i < MOST_NAMED ? list->items[i] : "others");
	}
}

static void describe_missing_kernels(const struct lack *lack, const struct others *others, struct note *cause)
{
	const struct supply *supply = &lack->supply;
	const uint64_t perf = supply->entries.perf_records, find = supply->entries.find_records;

	text_copy(cause->text, sizeof cause->text, "the store has no kernels ");
	if (supply->entries.kernels || others->gpus.count) {
		text_append(cause->text, sizeof cause->text, "for this GPU (%s)", lack->gpu);
		append_list(cause, ", only for ", &others->gpus);
	} else if (others->contexts.count) {
		text_append(cause->text, sizeof cause->text, "that were compiled %s%.300s",
			    *supply->kernels.code ? "with " : "with the default options", supply->kernels.code);
		append_list(cause, ", only ", &others->contexts);
	} else {
		text_append(cause->text, sizeof cause->text, "of this MIOpen build (%.*s)", ID_DIGITS, supply->library);
		if (perf || find)
			text_append(cause->text, sizeof cause->text, ", only %s",
				    text_count(perf ? perf : find, perf ? "perf record" : "find record").text);
		append_list(cause, perf || find ? ", and kernels of " : ", only of ", &others->builds);
	}
}

void cause_describe(const struct step *step, const struct lack *lack, const struct sources *sources, struct note *cause)
{
	cleanup(others_free) struct others others = { .files_listed = 0 };

	if (sources)
		find_others(&others, step, lack, sources);
	*cause = (struct note){ .kind = NOTE_EXPECTED };
	if (!lack->supply.name_is_empty) {
		describe_missing_kernels(lack, &others, cause);
		return;
	}
	const struct storage store = sources_storage(step, false);
	const char *path = sources ? sources->store.root.path : store.text;

	if (sources && !others.names.count)
		text_format(cause->text, sizeof cause->text, "the store %s was empty", path);
	else
		text_format(cause->text, sizeof cause->text, "name \"%s\" is empty in %s", step->settings.name, path);
	append_list(cause, ", which has ", &others.names);
}

struct question {
	const struct step *step;
	const struct lack *lack;
};

static int answer(const void *argument, void *cause, struct error *err)
{
	const struct question *question = argument;
	cleanup(sources_close) struct sources sources;
	struct notes notes = { .count = 0 };

	sources_open(&sources, question->step, &notes);
	*err = sources.store_error;
	if (err->code)
		return -1;
	cause_describe(question->step, question->lack, &sources, cause);
	return 0;
}

void cause_ask_store(const struct step *step, const struct lack *lack, int64_t deadline, struct note *cause)
{
	const struct question question = { .step = step, .lack = lack };
	cleanup(child_release) struct child child;
	struct error err;

	child_start(&child, &(struct child_work){ .run = answer,
						  .argument = &question,
						  .result_size = sizeof *cause,
						  .deadline = deadline,
						  .storage = sources_storage(step, true).text,
						  .ends_with_parent = true });
	if (child_wait(&child, &err) == 0)
		*cause = *(struct note *)child_result(&child);
}
