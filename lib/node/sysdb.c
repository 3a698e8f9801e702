#include "node/sysdb.h"

#include <sys/file.h>
#include <time.h>

#include "miopen/dbfile.h"
#include "node/space.h"
#include "util/text.h"

#define SHARED_STEP "sysdb"

enum {
	NAME_TRIES = 64,
	STALE_SECONDS = 60 * 86400
};

bool sysdb_is_shared_dir(const char *name)
{
	return strstr(name, "." SHARED_STEP ".") != NULL;
}

void sysdb_remove_shared_dir(const struct dir *local, const char *name, bool job_is_over)
{
	struct stat status;

	if (job_is_over || (fstatat(local->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
			    time(NULL) - status.st_mtime > STALE_SECONDS))
		rundir_remove_if_own(local, name);
}

/* Steps must agree on the name without talking, so they all take the first that no other user has made. */
static int open_shared_dir(struct dir *shared, const struct sysdb_request *request, struct error *err)
{
	const struct rundir *run = request->run;
	char name[NAME_MAX];

	if (request->step->owns_job)
		return dir_make_at(shared, &run->top, SHARED_STEP, err);
	for (int number = 0; number < NAME_TRIES; number++) {
		text_format(name, sizeof name, "%s%d", rundir_prefix(request->step->job, SHARED_STEP).text, number);
		if (mkdirat(run->local.fd, name, 0700) < 0 && errno != EEXIST)
			return error_at(err, errno, "cannot create", &run->local, name);
		if (rundir_open_own(shared, &run->local, name, err) == 0)
			return 0;
	}
	return -1;
}

static int measure(const struct dir *source, const struct names *names, uint64_t *bytes, struct error *err)
{
	struct stat status;

	*bytes = 0;
	array_for_each(name, names) {
		if (fstatat(source->fd, *name, &status, 0) == 0)
			*bytes += S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
		else if (errno != ENOENT)
			return error_at(err, errno, "cannot read", source, *name);
	}
	return 0;
}

/* Follows links, as packages link one GPU's files to another's. */
static int copy_file(struct space *space, const struct dir *target, const struct dir *source, const char *name,
		     struct error *err)
{
	cleanup_close int from = fs_open_input(source->fd, name);
	struct stat status;

	if (from < 0 || fstat(from, &status) < 0)
		return errno == ENOENT ? 0 : error_at(err, errno, "cannot read", source, name);
	if (!S_ISREG(status.st_mode) || text_ends_with(name, "-shm"))
		return 0;

	cleanup_close int to = fs_open_regular(target->fd, name, O_WRONLY | O_CREAT | O_EXCL);
	if (to >= 0 && space_reserve(space, to, (uint64_t)status.st_size) < (uint64_t)status.st_size)
		return error_at(err, ENOSPC, "cannot copy", source, name);
	return to < 0 || fs_copy(to, from) < 0 ? error_at(err, errno, "cannot copy", source, name) : 0;
}

static int copy_all(struct space *space, const struct dir *target, const struct dir *source, const struct names *names,
		    struct error *err)
{
	array_for_each(name, names)
		if (copy_file(space, target, source, *name, err) < 0)
			return -1;
	/* SQLite cannot open a database in WAL mode where it may not write beside it. */
	array_for_each(name, names) {
		if ((text_ends_with(*name, ".kdb") || text_ends_with(*name, ".db")) &&
		    faccessat(target->fd, *name, F_OK, 0) == 0 && dbfile_settle(target, *name, err) < 0)
			return -1;
		if (fchmodat(target->fd, *name, 0444, 0) < 0 && errno != ENOENT)
			return error_at(err, errno, "cannot protect", target, *name);
	}
	return fchmod(target->fd, 0555) < 0 ? error_at(err, errno, "cannot protect", target, NULL) : 0;
}

static int stage(const struct sysdb_request *request, const struct dir *shared, const char *name, struct error *err)
{
	cleanup_dir struct dir source = DIR_CLOSED, partial = DIR_CLOSED;
	cleanup(names_free) struct names names = { 0 };
	cleanup_space struct space space = { .step = request->step, .run = request->run, .owner = "sysdb" };
	uint64_t bytes;

	if (dir_open(&source, request->source, err) < 0 || dir_list(&source, &names, err) < 0 ||
	    measure(&source, &names, &bytes, err) < 0)
		return -1;
	fs_remove_tree(shared->fd, "partial");
	if (bytes > space_room(&space, bytes))
		error_set(err, ENOSPC, "its %s do not fit in %s, %s", text_size(bytes).text, request->run->local.path,
			  space_limits(request->step).text);
	else if (dir_make_at(&partial, shared, "partial", err) == 0 &&
		 copy_all(&space, &partial, &source, &names, err) == 0)
		return renameat(shared->fd, "partial", shared->fd, name) < 0
			       ? error_at(err, errno, "cannot create", shared, name)
			       : 0;
	fs_remove_tree(shared->fd, "partial");
	return -1;
}

static int describe(const struct dir *staged, struct sysdb_result *result, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };

	text_copy(result->path, sizeof result->path, staged->path);
	if (dir_list(staged, &names, err) < 0)
		return -1;
	return measure(staged, &names, &result->bytes, err);
}

int sysdb_stage(const void *argument, void *result, struct error *err)
{
	const struct sysdb_request *request = argument;
	const struct digest digest = entry_digest(bytes_of(request->source), (struct bytes){ 0 });
	cleanup_dir struct dir shared = DIR_CLOSED, staged = DIR_CLOSED;
	char name[17];

	text_hex(name, &digest, 8);
	if (open_shared_dir(&shared, request, err) < 0)
		return -1;
	/* One step copies, and the others wait for it. */
	if (flock(shared.fd, LOCK_EX) < 0)
		return error_at(err, errno, "cannot lock", &shared, NULL);
	futimens(shared.fd, NULL);
	if (dir_open_at(&staged, &shared, name, err) < 0 &&
	    (stage(request, &shared, name, err) < 0 || dir_open_at(&staged, &shared, name, err) < 0))
		return -1;
	return describe(&staged, result, err);
}
