#include "miopen/lockfiles.h"

#include <dirent.h>
#include <md5.h>

#include "miopen/variables.h"
#include "util/clock.h"
#include "util/text.h"

/* A lock's name is the MD5 of its database's directory, "_", the database's name and ".lock". */
struct prefix {
	char text[MD5_DIGEST_STRING_LENGTH];
};

const char *lockfiles_temporary_dir(struct bytes environment)
{
	static const char *const names[] = { "TMPDIR", "TMP", "TEMP", "TEMPDIR" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = variables_get(environment, names[i]);

		if (value && value[0])
			return value;
	}
	return LOCKFILES_FALLBACK;
}

static void make_prefix(const char *db_dir, struct prefix *prefix)
{
	size_t size = strlen(db_dir);

	while (size > 1 && db_dir[size - 1] == '/')
		size--;
	MD5Data((const uint8_t *)db_dir, size, prefix->text);
	prefix->text[sizeof prefix->text - 1] = '_';
}

static int take_one(int *fd, const struct dir *parent, const char *name, struct error *err)
{
	enum {
		TRIES = 50
	};
	cleanup_dir struct dir locks = DIR_CLOSED;

	if (dir_make_at(&locks, parent, LOCKFILES_DIR, err) < 0)
		return -1;
	if ((*fd = fs_open_regular(locks.fd, name, O_RDWR | O_CREAT)) < 0)
		return error_at(err, errno, "cannot open", &locks, name);
	for (int tries = 0; tries < TRIES; tries++) {
		if (fcntl(*fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0)
			return 0;
		clock_sleep(1);
	}
	return error_at(err, EBUSY, "cannot lock", &locks, name);
}

int lockfiles_take(struct record_lock *lock, const struct dir *records, const struct dir *temporary, const char *file,
		   struct error *err)
{
	char name[NAME_MAX + 1];
	struct prefix prefix;

	make_prefix(records->path, &prefix);
	text_format(name, sizeof name, "%.*s%s.lock", (int)sizeof prefix, prefix.text, file);
	return take_one(&lock->fds[0], temporary, name, err) < 0
		       ? -1
		       : take_one(&lock->fds[1], records, name + sizeof prefix, err);
}

void lockfiles_release(struct record_lock *lock)
{
	close_fd(&lock->fds[0]);
	close_fd(&lock->fds[1]);
}

static int compare_prefixes(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct prefix));
}

static bool is_own_file(int dir_fd, const char *name)
{
	struct stat status;

	return !fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode) &&
	       status.st_uid == geteuid();
}

void lockfiles_remove(const char *temporary_dir, const struct names *db_dirs)
{
	cleanup_free struct prefix *prefixes = db_dirs->count ? calloc(db_dirs->count, sizeof *prefixes) : NULL;
	char path[PATH_MAX];

	if (!prefixes || !text_format(path, sizeof path, "%s/" LOCKFILES_DIR, temporary_dir))
		return;
	cleanup_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	if (!listing)
		return;
	take_fd(&fd);
	for (size_t i = 0; i < db_dirs->count; i++)
		make_prefix(db_dirs->items[i], &prefixes[i]);
	qsort(prefixes, db_dirs->count, sizeof *prefixes, compare_prefixes);
	/* All users share the directory and nothing else cleans it, so its names are not gathered in memory. */
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (strlen(entry->d_name) > sizeof *prefixes && text_ends_with(entry->d_name, ".lock") &&
		    bsearch(entry->d_name, prefixes, db_dirs->count, sizeof *prefixes, compare_prefixes) &&
		    is_own_file(dirfd(listing), entry->d_name))
			unlinkat(dirfd(listing), entry->d_name, 0);
	closedir(listing);
}
