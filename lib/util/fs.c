#include "util/fs.h"

#include <dirent.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <uuid/uuid.h>

#include "util/text.h"

/* <linux/fs.h> has it, but clashes with glibc's headers on some systems. */
#define REFLINK_IOCTL _IOW(0x94, 9, int)

enum {
	DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
	DEEPEST_TREE = 64,
	MOST_ROUNDS = 1024
};

int error_at(struct error *err, int code, const char *what, const struct dir *dir, const char *name)
{
	return error_errno(err, code, "%s %s%s%s", what, dir->path, name ? "/" : "", name ? name : "");
}

int dir_open(struct dir *dir, const char *path, struct error *err)
{
	text_copy(dir->path, sizeof dir->path, path);
	dir->fd = open(path, DIRECTORY_FLAGS);
	return dir->fd < 0 ? error_at(err, errno, "cannot open", dir, NULL) : 0;
}

int dir_open_at(struct dir *dir, const struct dir *parent, const char *name, struct error *err)
{
	text_format(dir->path, sizeof dir->path, "%s/%s", parent->path, name);
	dir->fd = openat(parent->fd, name, DIRECTORY_FLAGS | O_NOFOLLOW);
	return dir->fd < 0 ? error_at(err, errno, "cannot open", dir, NULL) : 0;
}

int dir_make_at(struct dir *dir, const struct dir *parent, const char *name, struct error *err)
{
	dir->fd = -1;
	if (mkdirat(parent->fd, name, 0700) < 0 && errno != EEXIST)
		return error_at(err, errno, "cannot create", parent, name);
	return dir_open_at(dir, parent, name, err);
}

void dir_close(struct dir *dir)
{
	close_fd(&dir->fd);
}

static int list_names(int dir_fd, struct names *names)
{
	/* A descriptor of its own, as processes that share one also share its position. */
	cleanup_close int fd = openat(dir_fd, ".", DIRECTORY_FLAGS);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!stream)
		return -1;
	take_fd(&fd);
	while ((errno = 0, entry = readdir(stream)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
		    names_add(names, entry->d_name) < 0)
			break;
	const int code = errno;
	closedir(stream);
	errno = code;
	return code ? -1 : 0;
}

int dir_list(const struct dir *dir, struct names *names, struct error *err)
{
	return list_names(dir->fd, names) < 0 ? error_at(err, errno, "cannot list", dir, NULL) : 0;
}

struct names dir_names(const struct dir *dir)
{
	struct names names = { 0 };

	list_names(dir->fd, &names);
	return names;
}

struct names dir_names_at(const struct dir *parent, const char *name)
{
	cleanup_dir struct dir dir = { .fd = openat(parent->fd, name, DIRECTORY_FLAGS | O_NOFOLLOW) };

	return dir_names(&dir);
}

uint64_t dir_bytes(const struct dir *dir)
{
	cleanup(names_free) struct names names = dir_names(dir);
	struct stat status;
	uint64_t bytes = 0;

	array_for_each(name, &names)
		if (fstatat(dir->fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
			bytes += (uint64_t)status.st_size;
	return bytes;
}

int fs_open_input(int dir_fd, const char *path)
{
	return openat(dir_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

int fs_open_regular(int dir_fd, const char *name, int flags)
{
	cleanup_close int fd = openat(dir_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	return take_fd(&fd);
}

int fs_open_scratch(const struct dir *dir, struct error *err)
{
	int fd = openat(dir->fd, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);

	if (fd >= 0)
		return fd;
	const struct random_name name = fs_random_name();
	fd = openat(dir->fd, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_at(err, errno, "cannot create a file in", dir, NULL);
	unlinkat(dir->fd, name.text, 0);
	return fd;
}

ssize_t fs_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

		if (got < 0 && errno != EINTR)
			return -1;
		if (!got)
			break;
		done += got > 0 ? (size_t)got : 0;
	}
	return (ssize_t)done;
}

int fs_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		const ssize_t put = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));

		if (put < 0 && errno != EINTR)
			return -1;
		done += put > 0 ? (size_t)put : 0;
	}
	return 0;
}

static ssize_t copy_piece(int to, int from, uint64_t offset, size_t size)
{
	off_t from_at = (off_t)offset, to_at = (off_t)offset;
	const ssize_t copied = syscall(SYS_copy_file_range, from, &from_at, to, &to_at, size, 0);

	/* It serves only some kernels and pairs of file systems. A real fault shows again in the other way. */
	if (copied > 0)
		return copied;
	return lseek(to, to_at, SEEK_SET) < 0 ? -1 : sendfile(to, from, &from_at, size);
}

int fs_copy_range(int to, int from, uint64_t offset, uint64_t size)
{
	while (size) {
		const ssize_t copied = copy_piece(to, from, offset, size < 1u << 30 ? size : 1u << 30);

		if (copied < 0 && errno == EINTR)
			continue;
		if (copied <= 0) {
			errno = copied ? errno : EIO;
			return -1;
		}
		offset += (uint64_t)copied;
		size -= (uint64_t)copied;
	}
	return 0;
}

int fs_reflink(int to, int from)
{
	return ioctl(to, REFLINK_IOCTL, from);
}

int fs_copy(int to, int from)
{
	struct stat status;

	return fstat(from, &status) < 0 ? -1 : fs_copy_range(to, from, 0, (uint64_t)status.st_size);
}

int fs_read_file(int dir_fd, const char *name, size_t limit, struct buffer *content)
{
	cleanup_close int fd = fs_open_regular(dir_fd, name, O_RDONLY);

	content->size = 0;
	if (fd < 0)
		return -1;
	/* Files in /proc do not know their size. */
	for (;;) {
		if (buffer_reserve(content, 16384) < 0)
			return -1;
		const ssize_t got = read(fd, content->data + content->size, content->capacity - content->size - 1);
		if (got < 0 && errno != EINTR)
			return -1;
		content->size += got > 0 ? (size_t)got : 0;
		content->data[content->size] = '\0';
		if (content->size > limit) {
			errno = EFBIG;
			return -1;
		}
		if (!got)
			return 0;
	}
}

bool fs_read_exactly(int dir_fd, const char *name, void *data, size_t size)
{
	cleanup_close int fd = fs_open_regular(dir_fd, name, O_RDONLY);

	return fd >= 0 && fs_read_at(fd, data, size, 0) == (ssize_t)size;
}

int fs_replace(const struct dir *dir, const char *name, const void *data, size_t size, struct error *err)
{
	const struct random_name temporary = fs_random_name();
	cleanup_close int fd = openat(dir->fd, temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && fs_write_at(fd, data, size, 0) == 0 && renameat(dir->fd, temporary.text, dir->fd, name) == 0)
		return 0;
	error_at(err, errno, "cannot write", dir, name);
	unlinkat(dir->fd, temporary.text, 0);
	return -1;
}

bool fs_write_setting(const char *directory, const char *name, const char *text)
{
	char path[PATH_MAX];
	cleanup_close int fd = -1;

	if (text_format(path, sizeof path, "%s/%s", directory, name))
		fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd >= 0 && write(fd, text, strlen(text)) > 0;
}

struct removal {
	dev_t device;
	int top_fd;
	bool lifted; /* a directory that lay too deep was moved to the top, for another round */
};

static int remove_below(struct removal *removal, int parent_fd, const char *name, int depth)
{
	cleanup(names_free) struct names names = { 0 };
	struct stat status;

	if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode))
		return -1;
	if (depth && status.st_dev != removal->device) {
		errno = EXDEV;
		return -1;
	}
	cleanup_close int handle = openat(parent_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (handle < 0)
		return -1;
	if ((status.st_mode & S_IRWXU) != S_IRWXU) {
		/* Through the descriptor, since the name may have become a link. */
		char path[64];

		text_format(path, sizeof path, "/proc/self/fd/%d", handle);
		chmod(path, S_IRWXU);
	}
	if (depth > DEEPEST_TREE) {
		const int moved = renameat(parent_fd, name, removal->top_fd, fs_random_name().text);

		removal->lifted |= moved == 0;
		return moved;
	}
	if (!depth)
		*removal = (struct removal){ .device = status.st_dev, .top_fd = handle, .lifted = false };
	if (list_names(handle, &names) < 0)
		return errno == ENOENT ? 0 : -1;
	array_for_each(child, &names)
		remove_below(removal, handle, *child, depth + 1);
	return unlinkat(parent_fd, name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -1 : 0;
}

int fs_remove_tree(int dir_fd, const char *name)
{
	for (int round = 1;; round++) {
		struct removal removal = { 0 };
		const int result = remove_below(&removal, dir_fd, name, 0);

		if (!removal.lifted || round == MOST_ROUNDS)
			return result;
	}
}

struct random_name fs_random_name(void)
{
	struct random_name name;
	uuid_t id;

	uuid_generate_random(id);
	text_hex(name.text, id, sizeof id);
	return name;
}
