#include "cli/import/inputs.h"

#include <ctype.h>
#include <stdarg.h>
#include <strings.h>

#include "cli/naming.h"
#include "util/text.h"

enum {
	MOST_DEPTH = 32
};

/* Where a file was found. */
struct surroundings {
	char named[FILE_VERSION_SIZE]; /* the version that its directory is named after */
	unsigned depth;
};

static void fail(const struct inputs *inputs, int code, const char *path)
{
	struct error err;

	error_errno(&err, code, "cannot read %s", path);
	scope_fault(inputs->scope, err.text);
}

void inputs_skip(struct inputs *inputs, const char *path, const char *format, ...)
{
	struct skipped *skipped = array_add(&inputs->skipped);
	char reason[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof reason, format, arguments);
	va_end(arguments);
	if (skipped && (skipped->path = strdup(path)) && (skipped->reason = strdup(reason)))
		return;
	if (skipped)
		free(inputs->skipped.items[--inputs->skipped.count].path);
	fail(inputs, ENOMEM, path);
}

static void lower(char *text, size_t size)
{
	while (size--)
		text[size] = (char)tolower((unsigned char)text[size]);
}

/* A copy that has been through another system may have its GPU or its ending in capitals, which MIOpen never writes. */
static void respell(const char *given, char name[NAME_MAX + 1])
{
	static const char *const words[] = { "ukdb", "kdb", "txt", "ufdb", "udb", "updb", "cd", "fusion" };

	text_copy(name, NAME_MAX + 1, given);
	lower(name, strcspn(name, "."));
	for (char *dot = name; (dot = strchr(dot, '.'));) {
		const size_t size = strcspn(++dot, ".");

		for (size_t i = 0; i < COUNT_OF(words); i++)
			if (strlen(words[i]) == size && !strncasecmp(dot, words[i], size))
				lower(dot, size);
	}
}

static enum file_kind guess_kind(const char *given)
{
	char name[NAME_MAX + 1];

	respell(given, name);
	/* A copy's name may be anything, as a job's file is named after the GPU alone. */
	const bool is_copy = *name != '.' && (text_ends_with(name, ".kdb") || text_ends_with(name, ".ukdb"));

	return is_copy ? FILE_KERNELS : files_kind(name);
}

static void add_file(struct inputs *inputs, const char *path, const struct stat *status,
		     const struct surroundings *around)
{
	const char *name = basename(path);
	struct found_file file = { .path = strdup(path),
				   .kind = guess_kind(name),
				   .size = (uint64_t)status->st_size,
				   .modified = status->st_mtime };
	struct found_file *added = file.path ? array_add(&inputs->files) : NULL;

	if (!added) {
		free(file.path);
		fail(inputs, ENOMEM, path);
		return;
	}
	respell(name, file.name);
	files_gpu(file.name, file.gpu);
	if (!files_version(file.name, file.version))
		text_copy(file.version, sizeof file.version, around->named);
	file.depth = around->depth;
	*added = file;
}

/* By the name that was given, else by the real one, as for "." or a link. */
static void read_directory_name(struct surroundings *around, const char *path)
{
	char real[PATH_MAX];

	if (!naming_directory_version(basename(path), around->named) && realpath(path, real))
		naming_directory_version(basename(real), around->named);
}

/* Tells the databases at `depth`, among the files from `first` on, which versions wrote the records near them. */
static void read_neighbours(struct inputs *inputs, size_t first, unsigned depth)
{
	char beside[2][FILE_VERSION_SIZE] = { "", "" };

	for (size_t i = first; i < inputs->files.count; i++) {
		const struct found_file *file = &inputs->files.items[i];

		if (file->depth <= depth && !kind_traits(file->kind)->is_sqlite && *file->version &&
		    strcmp(file->version, beside[0]) != 0)
			text_copy(beside[*beside[0] != '\0'], FILE_VERSION_SIZE, file->version);
	}
	for (size_t i = first; i < inputs->files.count; i++) {
		struct found_file *file = &inputs->files.items[i];

		if (file->depth == depth && !*file->beside[0] && !text_ends_with(file->name, ".kdb"))
			memcpy(file->beside, beside, sizeof beside);
	}
}

static bool is_store(const struct dir *dir, const struct names *names)
{
	const struct store store = { .root = *dir };
	struct shelves shelves = { 0 };
	struct error err;

	if (names_contain(names, STORE_FORMAT))
		layout_list_shelves(&store, NULL, &shelves, &err);
	free(shelves.items);
	return shelves.count > 0;
}

static void add_store(struct inputs *inputs, const struct dir *dir)
{
	char real[PATH_MAX];
	struct stat own, found;

	if (fstat(inputs->scope->store.root.fd, &own) == 0 && fstat(dir->fd, &found) == 0 && fs_is_same(&own, &found))
		inputs_skip(inputs, dir->path, "it is the store itself");
	else if (!realpath(dir->path, real) || names_add_once(&inputs->stores, real) < 0)
		fail(inputs, errno, dir->path);
}

static void walk(struct inputs *inputs, const char *path, unsigned depth);

static void visit(struct inputs *inputs, const struct dir *dir, const char *name, const struct surroundings *around)
{
	const bool wanted = guess_kind(name) != FILE_UNKNOWN;
	struct stat own, status;
	char path[PATH_MAX];

	if (!text_format(path, sizeof path, "%s/%s", strcmp(dir->path, "/") ? dir->path : "", name)) {
		fail(inputs, ENAMETOOLONG, dir->path);
	} else if (fstatat(dir->fd, name, &own, AT_SYMLINK_NOFOLLOW) < 0 || fstatat(dir->fd, name, &status, 0) < 0) {
		if (wanted || errno == EACCES)
			fail(inputs, errno, path);
	} else if (S_ISDIR(own.st_mode) && around->depth < MOST_DEPTH) {
		walk(inputs, path, around->depth + 1);
	} else if (S_ISDIR(status.st_mode)) {
		inputs_skip(inputs, path, "it %s; name it to import it",
			    S_ISLNK(own.st_mode) ? "is a link to a directory" : "lies too deep");
	} else if (wanted) {
		add_file(inputs, path, &status, around);
	}
}

static void walk(struct inputs *inputs, const char *path, unsigned depth)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct surroundings around = { .depth = depth };
	const size_t first = inputs->files.count;
	struct error err;

	if (dir_open(&dir, path, &err) < 0 || dir_list(&dir, &names, &err) < 0) {
		scope_fault(inputs->scope, err.text);
		return;
	}
	if (is_store(&dir, &names)) {
		add_store(inputs, &dir);
		return;
	}
	names_sort(&names);
	read_directory_name(&around, path);
	array_for_each(name, &names)
		visit(inputs, &dir, *name, &around);
	read_neighbours(inputs, first, depth);
	/* Scripts often put kernels and records in two directories side by side. */
	read_neighbours(inputs, first, depth + 1);
}

static void refuse_file(const struct inputs *inputs, const char *path)
{
	struct error err;

	if (files_is_system_database(path))
		error_set(&err, EINVAL,
			  "%s is a system database, which MIOpen reads by itself; only a .kdb is imported", path);
	else
		error_set(&err, EINVAL,
			  "%s is not named like a cache file of MIOpen's: .ukdb, .kdb, .ufdb.txt, .udb.txt or .udb",
			  path);
	scope_fault(inputs->scope, err.text);
}

void inputs_add_path(struct inputs *inputs, const char *given)
{
	struct surroundings around = { .named = "" };
	char path[PATH_MAX], parent[PATH_MAX], owner[FILE_PATH_SIZE];
	struct stat status;

	if (!text_copy(path, sizeof path, given) || stat(path, &status) < 0) {
		fail(inputs, strlen(given) < sizeof path ? errno : ENAMETOOLONG, given);
		return;
	}
	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
		path[--end] = '\0';

	const char *name = basename(path);
	if (S_ISDIR(status.st_mode)) {
		walk(inputs, path, 0);
	} else if (guess_kind(name) != FILE_UNKNOWN) {
		text_format(parent, sizeof parent, "%.*s.", (int)(name - path), path);
		read_directory_name(&around, parent);
		add_file(inputs, path, &status, &around);
	} else if (files_sidecar(name, owner) == SIDECAR_NONE) { /* a shell's * names those too */
		refuse_file(inputs, path);
	}
}

void inputs_free(struct inputs *inputs)
{
	array_for_each(file, &inputs->files)
		free(file->path);
	array_for_each(skipped, &inputs->skipped) {
		free(skipped->path);
		free(skipped->reason);
	}
	free(inputs->files.items);
	free(inputs->skipped.items);
	names_free(&inputs->stores);
}
