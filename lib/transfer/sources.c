#include "transfer/sources.h"

#include "store/layout.h"
#include "util/text.h"

static void open_seed(struct sources *sources, const char *template, const struct step *step, struct notes *notes)
{
	struct store *seed = &sources->seeds[sources->seed_count];
	struct error err;

	*seed = STORE_CLOSED;
	if (store_locate(seed, template, &step->context, &err) < 0)
		notes_add(notes, NOTE_COMMON_FAULT, "left out a seed: %s", err.text);
	else if (seed->root.fd < 0)
		notes_add(notes, NOTE_COMMON_FAULT, "left out the seed %s, which does not exist", seed->root.path);
	else
		sources->seed_count++;
}

void sources_open(struct sources *sources, const struct step *step, struct notes *notes)
{
	char template[PATH_MAX];
	struct error err;

	sources->store = STORE_CLOSED;
	sources->store_error.code = 0;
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

static void add_paths(struct place *place, const char *list, const struct step *step)
{
	char template[PATH_MAX], path[PATH_MAX];
	struct error err;

	while (template_next(&list, template))
		if (template_expand(template, &step->context, path, &err) == 0)
			text_append(place->text, sizeof place->text, "%s%s", *place->text ? " or " : "", path);
}

struct place sources_place(const struct step *step, bool with_seeds)
{
	struct place place = { "" };

	add_paths(&place, step->settings.store, step);
	if (with_seeds)
		add_paths(&place, step->settings.seed, step);
	return place;
}

int sources_list(const void *argument, void *result, struct error *err)
{
	const struct step *step = argument;
	struct listing *listing = result;
	cleanup(names_free) struct names files = { 0 };
	cleanup(sources_close) struct sources sources;

	sources_open(&sources, step, &listing->notes);
	listing->store_error = sources.store_error;
	if (sources.store.root.fd >= 0 && layout_list_files(&sources.store, step->settings.name, &files, err) < 0)
		listing->store_error = *err;
	for (size_t i = 0; i < sources.seed_count; i++)
		if (layout_list_files(&sources.seeds[i], step->settings.name, &files, err) < 0)
			notes_add(&listing->notes, NOTE_COMMON_FAULT, "left out a seed: %s", err->text);

	if (files.count > MOST_FILES)
		notes_add(
			&listing->notes, NOTE_COMMON_FAULT,
			"only %d of the store's %zu cache files can be warmed; remove old builds with miopen-cache gc",
			MOST_FILES, files.count);
	for (; listing->count < files.count && listing->count < MOST_FILES; listing->count++)
		text_copy(listing->files[listing->count], FILE_PATH_SIZE, files.items[listing->count]);
	return 0;
}
