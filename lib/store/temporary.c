#include "store/temporary.h"

#include <sys/syscall.h>

#include "util/text.h"

#define TEMPORARY_PREFIX ".miopen-cache-"

/* RENAME_NOREPLACE, which old C libraries lack. */
enum {
	NO_REPLACE = 1
};

static const char *const suffixes[] = { [TEMPORARY_PLAIN] = ".tmp", [TEMPORARY_COMPACTION] = ".merge" };

enum temporary_kind temporary_kind_of(const char *name)
{
	if (!text_starts_with(name, TEMPORARY_PREFIX))
		return TEMPORARY_NONE;
	if (text_ends_with(name, suffixes[TEMPORARY_COMPACTION]))
		return TEMPORARY_COMPACTION;
	return text_ends_with(name, suffixes[TEMPORARY_PLAIN]) ? TEMPORARY_PLAIN : TEMPORARY_NONE;
}

static struct temporary name_temporary(const struct dir *dir, enum temporary_kind kind)
{
	struct temporary temporary = { .dir = dir, .fd = -1 };

	text_format(temporary.name, sizeof temporary.name, TEMPORARY_PREFIX "%s%s", fs_random_name().text,
		    suffixes[kind]);
	return temporary;
}

static mode_t mode_for(const struct store *store, bool directory)
{
	const bool shared = store->sharing == SHARING_GROUP;

	if (directory)
		return 0700 | (shared ? 02070 : 0) | (store->world_readable ? 0055 : 0);
	return 0600 | (shared ? 0040 : 0) | (store->world_readable ? 0044 : 0);
}

/* `where` is for messages, here and below. */
static int set_mode(int fd, const struct stat *status, mode_t mode, const struct dir *where, struct error *err)
{
	if ((status->st_mode & 07777) != mode && fchmod(fd, mode) < 0)
		return error_at(err, errno, "cannot set a mode in", where, NULL);
	return 0;
}

static int keep_private(const struct store *store, int fd, const struct stat *status, const struct dir *where,
			struct error *err)
{
	/* An administrator who tidies a private store must not lock its owner out. */
	if (!status->st_uid && store->owner && !geteuid() && fchown(fd, store->owner, (gid_t)-1) < 0)
		return error_at(err, errno, "cannot set an owner in", where, NULL);
	/* The mode's bits for the group also mask an ACL that was inherited. */
	return set_mode(fd, status, mode_for(store, S_ISDIR(status->st_mode)), where, err);
}

static int share_with_group(const struct store *store, int fd, const struct stat *status, const struct dir *where,
			    struct error *err)
{
	const gid_t group = store->rights.group;
	const struct stat wanted = { .st_uid = status->st_uid,
				     .st_gid = group,
				     .st_mode = mode_for(store, S_ISDIR(status->st_mode)) };
	struct rights inherited = { .acl = ACL_KIND_NONE };

	if (status->st_gid != group && fchown(fd, (uid_t)-1, group) < 0) {
		if (errno != EPERM)
			return error_at(err, errno, "cannot set a group in", where, NULL);
		return error_set(err, EPERM,
				 "cannot write in %s: it is shared with group %u, which you are not in; join that "
				 "group or choose another store",
				 where->path, (unsigned)group);
	}
	/* An inherited ACL may add readers, but must not change who writes. No mode of a file lets it. */
	if (S_ISDIR(status->st_mode) && rights_read(&inherited, fd, where->path, &wanted, err) < 0)
		return -1;
	if (inherited.acl == ACL_KIND_POSIX && (rights_need_acl(&inherited) || !rights_group_writes(&inherited)) &&
	    rights_remove_acl(fd) < 0)
		return error_at(err, errno, "cannot remove an ACL in", where, NULL);
	return set_mode(fd, status, wanted.st_mode, where, err);
}

/* The store's own directory lets in only those who write, so that it also guards parts that others own. */
static int share_by_acl(const struct store *store, int fd, const struct stat *status, const struct dir *where,
			struct error *err)
{
	const bool directory = S_ISDIR(status->st_mode), is_root = store->root.fd < 0 || store->root.fd == fd;
	const enum audience audience = store->world_readable ? AUDIENCE_ALL
				       : is_root	     ? AUDIENCE_NOBODY
							     : AUDIENCE_READERS;

	/* For the sake of quotas. The group gets no right by it. */
	if (status->st_gid != store->rights.group && fchown(fd, (uid_t)-1, store->rights.group) < 0 && errno != EPERM &&
	    errno != EINVAL)
		return error_at(err, errno, "cannot set a group in", where, NULL);
	/* Not setgid, as that is how a store is shared by hand. */
	if (set_mode(fd, status, status->st_mode & 0777, where, err) < 0)
		return -1;
	if (rights_set_acl(fd, directory, &store->rights, audience) == 0)
		return 0;
	if (errno != EOPNOTSUPP && errno != ENOSYS && errno != EINVAL && errno != E2BIG && errno != EPERM)
		return error_at(err, errno, "cannot set an ACL in", where, NULL);
	/* As in a container that cannot name all the users. Then a store is private, and a part has what it inherited.
	 */
	if (fchmod(fd, is_root || store->world_readable ? mode_for(store, directory) : directory ? 0770 : 0640) < 0)
		return error_at(err, errno, "cannot set a mode in", where, NULL);
	return 0;
}

int store_give_rights(const struct store *store, int fd, const struct dir *where, struct error *err)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_at(err, errno, "cannot write in", where, NULL);
	if (store->sharing == SHARING_ACL)
		return share_by_acl(store, fd, &status, where, err);
	return (store->sharing == SHARING_GROUP ? share_with_group : keep_private)(store, fd, &status, where, err);
}

int temporary_open(struct temporary *file, const struct store *store, const struct dir *dir, enum temporary_kind kind,
		   struct error *err)
{
	*file = name_temporary(dir, kind);
	file->fd = openat(dir->fd, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file->fd >= 0)
		return store_give_rights(store, file->fd, dir, err);
	*file->name = '\0';
	return error_at(err, errno, "cannot create a file in", dir, NULL);
}

int temporary_seal(struct temporary *file, struct error *err)
{
	/* A network file system may report a full quota as late as close(). */
	if (fsync(file->fd) < 0 || close(take_fd(&file->fd)) < 0)
		return error_at(err, errno, "cannot write a segment in", file->dir, NULL);
	return 0;
}

static bool is_unsupported(int code)
{
	return code == EPERM || code == ENOSYS || code == EOPNOTSUPP || code == EINVAL || code == EXDEV ||
	       code == EMLINK;
}

static int rename_if_free(int dir_fd, const char *from, const char *to)
{
	struct stat status;

	if (syscall(SYS_renameat2, dir_fd, from, dir_fd, to, NO_REPLACE) == 0)
		return 0;
	if (!is_unsupported(errno))
		return -1;
	if (fstatat(dir_fd, to, &status, AT_SYMLINK_NOFOLLOW) == 0)
		errno = EEXIST;
	return errno == ENOENT ? renameat(dir_fd, from, dir_fd, to) : -1;
}

int temporary_name_if_free(struct temporary *file, const char *name, struct error *err)
{
	const int dir_fd = file->dir->fd;

	if (linkat(dir_fd, file->name, dir_fd, name, 0) == 0)
		return 0;
	if (!is_unsupported(errno) || rename_if_free(dir_fd, file->name, name) < 0)
		return error_at(err, errno, "cannot create", file->dir, name);
	*file->name = '\0';
	return 0;
}

int temporary_rename(struct temporary *file, const char *name, struct error *err)
{
	if (renameat(file->dir->fd, file->name, file->dir->fd, name) < 0)
		return error_at(err, errno, "cannot create", file->dir, name);
	*file->name = '\0';
	return 0;
}

void temporary_discard(struct temporary *file)
{
	close_fd(&file->fd);
	if (*file->name)
		unlinkat(file->dir->fd, file->name, 0);
	*file->name = '\0';
}

int store_sync_dir(const struct dir *dir, struct error *err)
{
	/* Some file systems have no such call, as their names are durable at once. */
	if (fsync(dir->fd) < 0 && errno != EINVAL && errno != EROFS && errno != ENOSYS)
		return error_at(err, errno, "cannot sync", dir, NULL);
	return 0;
}

int store_add_dir(const struct store *store, const struct dir *parent, const char *name, struct error *err)
{
	const struct temporary temporary = name_temporary(parent, TEMPORARY_PLAIN);
	cleanup_dir struct dir dir = DIR_CLOSED;
	int result = 0;

	if (mkdirat(parent->fd, temporary.name, 0700) < 0)
		return error_at(err, errno, "cannot create", parent, name);
	if (dir_open_at(&dir, parent, temporary.name, err) < 0 || store_give_rights(store, dir.fd, parent, err) < 0)
		result = -1;
	else if (rename_if_free(parent->fd, temporary.name, name) == 0)
		return 0;
	else if (errno != EEXIST && errno != ENOTEMPTY)
		result = error_at(err, errno, "cannot create", parent, name);
	unlinkat(parent->fd, temporary.name, AT_REMOVEDIR);
	return result;
}
