#include "cli/import/destinations.h"

#include "cli/inventory.h"
#include "cli/naming.h"
#include "util/text.h"

struct planning {
	struct destinations *destinations;
	struct inputs *inputs;
	struct scope *scope;
	const char *only_gpu;
	struct names gpus; /* that the store or the files tell of */
};

static void refuse(const struct planning *planning, const struct found_file *file, const char *why)
{
	struct error err;

	error_set(&err, EINVAL, "cannot import %s: %s", file->path, why);
	scope_fault(planning->scope, err.text);
}

static void note_gpu(struct planning *planning, const char *gpu)
{
	if (naming_is_gpu(gpu) && (!planning->only_gpu || !strcmp(gpu, planning->only_gpu)))
		names_add_once(&planning->gpus, gpu);
}

/* Returns the directories in which the store has kernels of the build. */
static unsigned learn_from_store(struct planning *planning)
{
	struct scope *scope = planning->scope;
	struct shelves all = { 0 };
	char gpu[FILE_GPU_SIZE];
	unsigned dirs = 0;
	struct error err;

	if (layout_list_shelves(&scope->store, NULL, &all, &err) < 0)
		scope_fault(scope, err.text);
	array_for_each(shelf, &all) {
		files_gpu(shelf->file, gpu);
		note_gpu(planning, gpu);
		if (!context_is_of_library(shelf->build, scope->build.id))
			continue;
		if (!*scope->build.version)
			inventory_learn_build(&scope->build, scope, shelf);
		if (files_traits(shelf->file)->holds_kernels)
			dirs |= strchr(shelf->file, '/') ? KERNELS_VERSIONED : KERNELS_PLAIN;
	}
	free(all.items);
	return dirs;
}

/* Of files that name two versions, some are surely another build's. */
static bool guess_version(const struct planning *planning)
{
	char *version = planning->scope->build.version;
	struct error err;

	array_for_each(file, &planning->inputs->files) {
		if (*version && *file->version && strcmp(version, file->version) != 0) {
			error_set(&err, EINVAL,
				  "the library does not tell its version, and the files are of MIOpen %s and %s; name "
				  "only those that are its own",
				  version, file->version);
			scope_fault(planning->scope, err.text);
			return false;
		}
		if (*file->version)
			text_copy(version, FILE_VERSION_SIZE, file->version);
	}
	return true;
}

/* Skips a file of another version of MIOpen. */
static bool admit_version(const struct planning *planning, const struct found_file *file)
{
	const char *version = planning->scope->build.version;
	const char *other = file->beside[!strcmp(file->beside[0], version)];
	/* Releases share their tunings without harm, but never their kernels. */
	const bool harmless = !kind_traits(file->kind)->holds_kernels && *file->beside[1];

	if (*file->version && strcmp(file->version, version) != 0)
		inputs_skip(planning->inputs, file->path, "it is of MIOpen %s, not %s", file->version, version);
	else if (!*file->version && *version && *other && !harmless)
		inputs_skip(planning->inputs, file->path,
			    "the records beside it show that MIOpen %s wrote there; if it is all of %s, name "
			    "the file itself",
			    other, version);
	else
		return true;
	return false;
}

static void add_destination(const struct planning *planning, const struct found_file *file, const char *gpu)
{
	struct destination *destination = array_add(&planning->destinations->list);

	if (!destination) {
		refuse(planning, file, strerror(ENOMEM));
		return;
	}
	destination->source = file;
	if (kind_traits(file->kind)->holds_kernels)
		naming_kernel_file(gpu, NULL, destination->file);
	else
		text_copy(destination->file, sizeof destination->file, file->name);
}

/* ARCH.kdb serves every GPU of its architecture, but a job's file is named after one. */
static void direct_to_known_gpus(const struct planning *planning, const struct found_file *file)
{
	const bool has_architecture = naming_architecture(file->gpu) > 0;
	const size_t before = planning->destinations->list.count;

	array_for_each(gpu, &planning->gpus)
		if (has_architecture ? naming_same_architecture(file->gpu, *gpu) : planning->only_gpu != NULL)
			add_destination(planning, file, *gpu);
	if (planning->destinations->list.count > before)
		return;
	if (has_architecture)
		inputs_skip(planning->inputs, file->path,
			    "no job has used the store on a %s yet; name the GPU as MIOpen's files do, with --gpu",
			    file->gpu);
	else
		refuse(planning, file, "its name tells no GPU; give one as MIOpen's files do, such as --gpu gfx90a6e");
}

static void direct_file(const struct planning *planning, const struct found_file *file)
{
	const char *only = planning->only_gpu;
	const bool exact = naming_is_gpu(file->gpu);
	char version[FILE_VERSION_SIZE];

	if (!admit_version(planning, file))
		return;
	if (only && naming_architecture(file->gpu) &&
	    (exact ? strcmp(file->gpu, only) != 0 : !naming_same_architecture(file->gpu, only)))
		inputs_skip(planning->inputs, file->path, "it is for %s, not %s", file->gpu, only);
	else if (kind_traits(file->kind)->holds_kernels && !exact)
		direct_to_known_gpus(planning, file);
	else if (!kind_traits(file->kind)->is_sqlite && (!exact || !files_version(file->name, version)))
		refuse(planning, file,
		       "MIOpen opens no file of that name; give it back its own, such as gfx90a6e.HIP.3_4_0_.ufdb.txt");
	else
		add_destination(planning, file, file->gpu);
}

static int compare_destinations(const void *a, const void *b)
{
	const struct destination *first = a, *second = b;
	const int order = strcmp(first->file, second->file);

	return order ? order : strcmp(first->source->path, second->source->path);
}

void destinations_plan(struct destinations *destinations, struct inputs *inputs, const char *only_gpu)
{
	struct planning planning = { .destinations = destinations,
				     .inputs = inputs,
				     .scope = inputs->scope,
				     .only_gpu = only_gpu,
				     .gpus = { 0 } };
	const struct build *build = &inputs->scope->build;
	const unsigned seen = learn_from_store(&planning);
	char real[PATH_MAX];

	note_gpu(&planning, only_gpu ? only_gpu : "");
	array_for_each(file, &inputs->files)
		if (!text_ends_with(file->name, ".kdb"))
			note_gpu(&planning, file->gpu);
	if (*build->version || guess_version(&planning))
		array_for_each(file, &inputs->files)
			direct_file(&planning, file);
	array_sort(&destinations->list, compare_destinations);
	destinations->kernel_dirs =
		seen ? seen : naming_kernel_dirs(build->version, realpath(build->path, real) ? real : "");
	if (!*build->version)
		destinations->kernel_dirs = KERNELS_PLAIN;
	names_free(&planning.gpus);
}

void destinations_free(struct destinations *destinations)
{
	free(destinations->list.items);
}
