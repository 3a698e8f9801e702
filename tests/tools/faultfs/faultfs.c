/*
 * faultfs BACKING MOUNTPOINT CONTROL SECONDS [LOG]: shows BACKING at MOUNTPOINT, with the faults that the file CONTROL
 * names at the moment of each operation. It returns once mounted, and unmounts and ends after SECONDS, whatever hangs.
 * Paths are absolute. It needs root, in a mount namespace of the test's own.
 *
 *   hang          nothing is answered, and callers cannot be killed, until the word goes
 *   readonly, full, quota, eio, estale        EROFS, ENOSPC, EDQUOT, EIO, ESTALE
 *   latency=MS    added to each operation
 *   nolocks, nolinks                          ENOLCK for locks, EPERM for hard links
 *   stalelists    listings are cached for a second
 *
 * LOG gets a line "OPERATION PATH" for each operation.
 */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <unistd.h>

#include "../number.h"
#include "faults.h"
#include "listing.h"

/* Returns from an operation with its fault, if it has one. */
#define OBEY(effect, path) \
	do { \
		const int fault = faults_apply(__func__ + strlen("on_"), path, effect); \
		if (fault) \
			return fault; \
	} while (0)

static const char *backing, *mountpoint;
static unsigned lifetime;

/* The backing directory is our working directory. */
static const char *real(const char *path)
{
	return path[1] ? path + 1 : ".";
}

static int result(long value)
{
	return value < 0 ? -errno : (int)value;
}

/* We create as root, after the kernel has checked the caller's permissions. */
static int give_to_caller(const char *path)
{
	const struct fuse_context *caller = fuse_get_context();
	char copy[PATH_MAX];
	struct stat parent;

	snprintf(copy, sizeof(copy), "%s", real(path));
	if (stat(dirname(copy), &parent) < 0)
		return -errno;
	return result(lchown(real(path), caller->uid, parent.st_mode & S_ISGID ? parent.st_gid : caller->gid));
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	OBEY(READS, path);
	return result(file ? fstat((int)file->fh, status) : lstat(real(path), status));
}

static int on_statfs(const char *path, struct statvfs *status)
{
	OBEY(READS, path);
	return result(statvfs(".", status));
}

static int on_readlink(const char *path, char *target, size_t size)
{
	OBEY(READS, path);
	memset(target, 0, size);
	return readlink(real(path), target, size - 1) < 0 ? -errno : 0;
}

static int on_readdir(const char *path, void *buffer, fuse_fill_dir_t fill, off_t offset, struct fuse_file_info *file,
		      enum fuse_readdir_flags flags)
{
	struct listing listing;

	(void)offset, (void)file, (void)flags;
	OBEY(READS, path);
	const int failure = path ? listing_read(real(path), faults_has("stalelists"), &listing) : -ESTALE;
	if (failure)
		return failure;
	for (int i = 0; i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];
		const struct stat status = { .st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type) };

		fill(buffer, entry->d_name, &status, 0, 0);
	}
	listing_free(&listing);
	return 0;
}

static int on_mkdir(const char *path, mode_t mode)
{
	OBEY(GROWS, path);
	return mkdir(real(path), mode) < 0 ? -errno : give_to_caller(path);
}

static int on_symlink(const char *target, const char *path)
{
	OBEY(GROWS, path);
	return symlink(target, real(path)) < 0 ? -errno : give_to_caller(path);
}

static int on_link(const char *from, const char *to)
{
	OBEY(LINKS, to);
	return result(link(real(from), real(to)));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
	OBEY(CHANGES, to);
	/* Like NFS, a file system without hard links has no RENAME_NOREPLACE to use in their place. */
	if (flags && faults_has("nolinks"))
		return -EINVAL;
	return result(renameat2(AT_FDCWD, real(from), AT_FDCWD, real(to), flags));
}

static int on_unlink(const char *path)
{
	OBEY(CHANGES, path);
	return result(unlink(real(path)));
}

static int on_rmdir(const char *path)
{
	OBEY(CHANGES, path);
	return result(rmdir(real(path)));
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
	OBEY(CHANGES, path);
	return result(file ? fchmod((int)file->fh, mode) : chmod(real(path), mode));
}

static int on_chown(const char *path, uid_t user, gid_t group, struct fuse_file_info *file)
{
	OBEY(CHANGES, path);
	return result(file ? fchown((int)file->fh, user, group) : lchown(real(path), user, group));
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
	OBEY(CHANGES, path);
	return result(file ? ftruncate((int)file->fh, size) : truncate(real(path), size));
}

static int on_utimens(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
	OBEY(CHANGES, path);
	return result(file ? futimens((int)file->fh, times)
			   : utimensat(AT_FDCWD, real(path), times, AT_SYMLINK_NOFOLLOW));
}

static int open_backing(const char *path, mode_t mode, struct fuse_file_info *file)
{
	const int fd = open(real(path), file->flags, mode);

	file->fh = (uint64_t)fd;
	return fd < 0 ? -errno : 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
	OBEY((file->flags & O_ACCMODE) == O_RDONLY ? READS : CHANGES, path);
	return open_backing(path, 0, file);
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	OBEY(GROWS, path);
	const int failure = open_backing(path, mode, file);
	return failure ? failure : give_to_caller(path);
}

static int on_read(const char *path, char *data, size_t size, off_t offset, struct fuse_file_info *file)
{
	OBEY(READS, path);
	return result(pread((int)file->fh, data, size, offset));
}

static int on_write(const char *path, const char *data, size_t size, off_t offset, struct fuse_file_info *file)
{
	OBEY(GROWS, path);
	return result(pwrite((int)file->fh, data, size, offset));
}

/* No test cuts the power, so the disk is spared. */
static int on_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
	(void)data_only, (void)file;
	OBEY(READS, path);
	return 0;
}

static int on_release(const char *path, struct fuse_file_info *file)
{
	(void)path;
	return result(close((int)file->fh));
}

/* All callers' locks would be this one process's, so they are tied to the open file instead. */
static int on_lock(const char *path, struct fuse_file_info *file, int command, struct flock *lock)
{
	/* Every close unlocks, and must not look like a use of locks. */
	if (lock->l_type != F_UNLCK)
		OBEY(LOCKS, path);
	lock->l_pid = 0;
	command = command == F_GETLK ? F_OFD_GETLK : command == F_SETLK ? F_OFD_SETLK : F_OFD_SETLKW;
	return result(fcntl((int)file->fh, command, lock));
}

static int on_flock(const char *path, struct fuse_file_info *file, int operation)
{
	OBEY(LOCKS, path);
	return result(flock((int)file->fh, operation));
}

static void *end_in_time(void *unused)
{
	(void)unused;
	for (unsigned left = lifetime; left;)
		left = sleep(left);
	faults_end();
	umount2(mountpoint, MNT_DETACH);
	_exit(0);
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	pthread_t timer;

	(void)connection;
	/* Nothing is cached, so that a fault takes effect at once. A deleted file leaves no hidden name behind. */
	config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
	config->use_ino = config->hard_remove = 1;
	if (chdir(backing) < 0 || pthread_create(&timer, NULL, end_in_time, NULL))
		err(1, "cannot serve %s", backing);
	return NULL;
}

static const struct fuse_operations operations = {
	.init = on_init,
	.getattr = on_getattr,
	.statfs = on_statfs,
	.readlink = on_readlink,
	.readdir = on_readdir,
	.mkdir = on_mkdir,
	.symlink = on_symlink,
	.link = on_link,
	.rename = on_rename,
	.unlink = on_unlink,
	.rmdir = on_rmdir,
	.chmod = on_chmod,
	.chown = on_chown,
	.truncate = on_truncate,
	.utimens = on_utimens,
	.open = on_open,
	.create = on_create,
	.read = on_read,
	.write = on_write,
	.fsync = on_fsync,
	.fsyncdir = on_fsync,
	.release = on_release,
	.lock = on_lock,
	.flock = on_flock,
};

int main(int argc, char **argv)
{
	if (argc < 5 || argc > 6 || *argv[1] != '/' || *argv[2] != '/' || *argv[3] != '/')
		errx(2, "usage: faultfs /BACKING /MOUNTPOINT /CONTROL SECONDS [LOG]");
	backing = argv[1];
	mountpoint = argv[2];
	lifetime = (unsigned)number(argv[4]);
	if (access(backing, X_OK) < 0)
		err(1, "%s", backing);
	faults_init(argv[3], argv[5]);
	umask(0);

	/* From 3.12 on libfuse stops at ten threads, which ten hanging callers would use up. */
	char *arguments[] = { argv[0], argv[2], "-oallow_other,default_permissions", "-omax_threads=256" };
	return fuse_main(FUSE_MINOR_VERSION >= 12 ? 4 : 3, arguments, &operations, NULL);
}
