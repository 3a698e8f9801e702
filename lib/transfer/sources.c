#include "transfer/sources.h"

#include "store/layout.h"
#include "util/text.h"

bool sources_is_no_store(const struct store *seed)
{
	cleanup(names_free) struct names names = { 0 };
	struct error err;

	return faccessat(seed->root.fd, STORE_FORMAT, F_OK, 0) < 0 && errno == ENOENT &&
	       dir_list(&seed->root, &names, &err) == 0 && names.count && !names_contain(&names, STORE_FORMAT);
}

static void open_seed(struct sources *sources, const char *template, const struct step *step, struct notes *notes)
{
	struct store *seed = &sources->seeds[sources->seed_count];
	struct error err;

	*seed = STORE_CLOSED;
	if (store_locate(seed, template, &step->context, &err) < 0)
		notes_add(notes, NOTE_COMMON_FAULT, "left out a seed: %s", err.text);
	else if (seed->root.fd < 0)
		notes_add(notes, NOTE_COMMON_FAULT, "left out the seed %s, which does not exist", seed->root.path);
	else if (sources_is_no_store(seed))
		notes_add(notes, NOTE_COMMON_FAULT,
			  "left out the seed %s, which is no store; miopen-cache import takes in MIOpen's own files",
			  seed->root.path);
	else
		sources->seed_count++;
	if (seed == &sources->seeds[sources->seed_count])
		store_close(seed);
}

void sources_open(struct sources *sources, const struct step *step, struct notes *notes)
{
	char template[PATH_MAX];
	struct error err;

	sources->store = STORE_CLOSED;
	sources->store_error = (struct error){ .code = 0 };
	sources->seed_count = 0;
	if (store_locate(&sources->store, step->settings.store, &step->context, &err) < 0) {
		sources->store_error = err;
		sources->store = STORE_CLOSED;
	}
	for (const char *list = step->settings.seed; template_next(&list, template);) {
		if (sources->seed_count == MOST_SEEDS)
			notes_add(notes, NOTE_COMMON_FAULT, "left out all but the first %d seeds", MOST_SEEDS);
		else
			open_seed(sources, template, step, notes);
	}
}

void sources_close(struct sources *sources)
{
	store_close(&sources->store);
	for (size_t i = 0; i < sources->seed_count; i++)
		store_close(&sources->seeds[i]);
}

static void add_paths(struct storage *storage, const char *list, const struct step *step)
{
	char template[PATH_MAX], path[PATH_MAX];
	struct error err;

	while (template_next(&list, template))
		if (template_expand(template, &step->context, path, &err) == 0)
			text_append(storage->text, sizeof storage->text, "%s%s", *storage->text ? " or " : "", path);
}

struct storage sources_storage(const struct step *step, bool with_seeds)
{
	struct storage storage = { "" };

	add_paths(&storage, step->settings.store, step);
	if (with_seeds)
		add_paths(&storage, step->settings.seed, step);
	return storage;
}

void sources_list_files(struct sources *sources, const struct step *step, struct names *files, struct notes *notes)
{
	struct error err;

	if (sources->store.root.fd >= 0 && layout_list_files(&sources->store, step->settings.name, files, &err) < 0) {
		sources->store_error = err;
		store_close(&sources->store);
	}
	for (size_t i = 0; i < sources->seed_count; i++)
		if (layout_list_files(&sources->seeds[i], step->settings.name, files, &err) < 0)
			notes_add(notes, NOTE_COMMON_FAULT, "left out a seed: %s", err.text);
}

int sources_check_strict(const void *argument, void *result, struct error *err)
{
	const struct step *step = argument;
	cleanup(names_free) struct names files = { 0 };
	cleanup(sources_close) struct sources sources;
	struct notes notes = { .count = 0 };

	(void)result;
	sources_open(&sources, step, &notes);
	sources_list_files(&sources, step, &files, &notes);
	*err = sources.store_error;
	if (err->code)
		return -1;
	array_for_each(file, &files)
		if (files_traits(*file)->holds_kernels)
			return 0;
	if (*step->settings.sysdb)
		return 0;
	return error_set(err, ENOENT,
			 "the store %s has no kernels under the name %s; run the program with persist first",
			 sources_storage(step, false).text, step->settings.name);
}
