#include "cli/export/sysdir.h"

#include "cli/export/outdir.h"
#include "cli/naming.h"
#include "miopen/dbfile.h"
#include "protocol/environment.h"
#include "util/text.h"

static void open_beside_library(struct sysdir *system, const struct build *build)
{
	/* The second is for libraries in lib/x86_64-linux-gnu. */
	static const char *const places[] = { "../share/miopen/db", "../../share/miopen/db",
					      "../miopen/share/miopen/db" };
	char library[PATH_MAX], path[2 * PATH_MAX], real[PATH_MAX];
	struct build there;
	struct error err;

	if (library_identify(build->path, false, &there, &err) < 0 || strcmp(there.id, build->id) != 0 ||
	    !realpath(build->path, library))
		return;
	for (size_t i = 0; i < COUNT_OF(places) && system->dir.fd < 0; i++) {
		text_format(path, sizeof path, "%.*s%s", (int)(naming_base(library) - library), library, places[i]);
		if (realpath(path, real))
			dir_open(&system->dir, real, &err);
	}
}

int sysdir_open(struct sysdir *system, const char *given, const struct build *build, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	const char *path = given ? given : getenv(SYSTEM_VARIABLE);
	struct stat status;

	if (!path || !*path)
		open_beside_library(system, build);
	else if (dir_open(&system->dir, path, err) < 0)
		return given ? -1 : error_wrap(err, SYSTEM_VARIABLE);
	if (system->dir.fd >= 0 && dir_list(&system->dir, &names, err) < 0)
		return -1;
	names_sort(&names);
	array_for_each(name, &names)
		if (fstatat(system->dir.fd, *name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
		    names_add(&system->files, *name) < 0)
			return error_at(err, ENOMEM, "cannot list", &system->dir, NULL);
	return 0;
}

static const char *find_exactly(const struct sysdir *system, const char *name)
{
	array_for_each(file, &system->files)
		if (!strcmp(*file, name))
			return *file;
	return NULL;
}

const char *sysdir_find(const struct sysdir *system, const char *name)
{
	const char *found = find_exactly(system, name);
	char general[FILE_PATH_SIZE];

	if (found || !text_ends_with(name, ".kdb"))
		return found;
	text_format(general, sizeof general, "%.*s.kdb", (int)naming_architecture(name), name);
	return find_exactly(system, general);
}

bool sysdir_is_needed(const char *name, const struct names *gpus)
{
	static const char *const never[] = { ".kdb", "-wal", "-shm", "-journal" };
	char gpu[FILE_GPU_SIZE];

	for (size_t i = 0; i < COUNT_OF(never); i++)
		if (text_ends_with(name, never[i]))
			return false;
	/* A model may serve another architecture than it is named after. */
	if (!naming_is_system_database(name) || !files_gpu(name, gpu) || !naming_architecture(gpu))
		return true;
	array_for_each(wanted, gpus)
		if (naming_same_architecture(gpu, *wanted))
			return true;
	return false;
}

int sysdir_copy(const struct sysdir *system, const char *name, const char *top, struct error *err)
{
	cleanup_close int from = openat(system->dir.fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	cleanup_outfile struct outfile out = OUTFILE_CLOSED;

	if (from < 0)
		return error_at(err, errno, "cannot read", &system->dir, name);
	if (outdir_create(&out, top, name, err) < 0)
		return -1;
	if (fs_copy(out.fd, from) < 0)
		return error_at(err, errno, "cannot write", &out.dir, name);
	if (text_ends_with(name, ".db") && dbfile_settle(&out.dir, out.temporary, err) < 0)
		return -1;
	return outdir_commit(&out, err);
}

void sysdir_close(struct sysdir *system)
{
	dir_close(&system->dir);
	names_free(&system->files);
}
