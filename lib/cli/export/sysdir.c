#include "cli/export/sysdir.h"

#include "cli/export/outdir.h"
#include "cli/naming.h"
#include "miopen/dbfile.h"
#include "protocol/hello.h"
#include "transfer/system.h"
#include "util/text.h"

/* Decides as a job's agent would, if the build is still where it was seen. */
static void open_librarys_own(struct sysdir *system, const struct build *build)
{
	static struct hello hello;
	char real[PATH_MAX], path[2 * PATH_MAX];
	int fds[HELLO_FDS];
	struct build there;
	struct error err;

	if (library_identify(build->path, false, &there, &err) < 0 || strcmp(there.id, build->id) != 0 ||
	    !realpath(build->path, real))
		return;
	text_copy(hello.library, sizeof hello.library, real);
	text_format(path, sizeof path, "%.*s../share/miopen/db", (int)(basename(real) - real), real);
	text_copy(hello.system_beside, sizeof hello.system_beside, realpath(path, real) ? real : "");
	cleanup_close int library = fs_open_input(AT_FDCWD, hello.library);
	cleanup_close int beside = open(hello.system_beside, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	cleanup_close int fixed = open(FIXED_SYSTEM_PATH, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	memset(fds, -1, sizeof fds);
	fds[FD_LIBRARY] = library;
	fds[FD_SYSTEM_BESIDE] = beside;
	fds[FD_FIXED_SYSTEM] = fixed;
	const struct system found = system_find(&hello, fds, false);

	system->is_known = found.fd < 0 || dir_open(&system->dir, found.path, &err) == 0;
}

int sysdir_open(struct sysdir *system, const char *given, const struct build *build, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	const char *path = given ? given : getenv(SYSTEM_VARIABLE);
	struct stat status;

	system->is_known = path && *path;
	if (!system->is_known)
		open_librarys_own(system, build);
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

bool sysdir_has_find_db(const struct sysdir *system)
{
	array_for_each(file, &system->files)
		if (text_ends_with(*file, ".fdb.txt"))
			return true;
	return false;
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
	if (!files_is_system_database(name) || !files_gpu(name, gpu) || !naming_architecture(gpu))
		return true;
	array_for_each(wanted, gpus)
		if (naming_same_architecture(gpu, *wanted))
			return true;
	return false;
}

int sysdir_copy(const struct sysdir *system, const char *name, const char *top, struct error *err)
{
	cleanup_close int from = fs_open_input(system->dir.fd, name);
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
