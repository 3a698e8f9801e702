/* util/fs.h: files, relative to open directories. Functions without an `err` fail with errno set. */
#pragma once
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

#include "util/array.h"
#include "util/bytes.h"
#include "util/cleanup.h"
#include "util/error.h"

/* A descriptor for system calls, and a path for messages only. */
struct dir {
	int fd;
	char path[PATH_MAX];
};

#define DIR_CLOSED ((struct dir){ .fd = -1 })
#define cleanup_dir cleanup(dir_close)

/* dir_open() follows symbolic links; dir_open_at() refuses one as the last part of `name`. */
int dir_open(struct dir *dir, const char *path, struct error *err);
int dir_open_at(struct dir *dir, const struct dir *parent, const char *name, struct error *err);

/* As dir_open_at(), but first makes a private directory if there is none. */
int dir_make_at(struct dir *dir, const struct dir *parent, const char *name, struct error *err);
void dir_close(struct dir *dir);

/* Adds all names but "." and "..". */
int dir_list(const struct dir *dir, struct names *names, struct error *err);

/* For callers to whom what cannot be listed is empty. The caller frees the names. */
struct names dir_names(const struct dir *dir);
struct names dir_names_at(const struct dir *parent, const char *name);

/* The size of the regular files that lie directly in it. */
uint64_t dir_bytes(const struct dir *dir);

/* "WHAT DIR/NAME: meaning of the code". `name` may be NULL. Returns -1. */
int error_at(struct error *err, int code, const char *what, const struct dir *dir, const char *name);

/* Opens a regular file, and nothing else (EINVAL). It follows no link, and waits for no FIFO and no lease. */
int fs_open_regular(int dir_fd, const char *name, int flags);

/* Opens a user's file, which may be a link, for reading. It too waits for nothing. */
int fs_open_input(int dir_fd, const char *path);

/* A private file without a name, gone when it is closed. */
int fs_open_scratch(const struct dir *dir, struct error *err);

/* Reads `size` bytes, or fewer at the end of the file. */
ssize_t fs_read_at(int fd, void *data, size_t size, uint64_t offset);
int fs_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* Copies a range to the same offset in `to`, inside the kernel where it can. A short source is EIO. */
int fs_copy_range(int to, int from, uint64_t offset, uint64_t size);

/* Makes `to` share all of the blocks of `from`, where the file system can. */
int fs_reflink(int to, int from);

/* Copies all of `from` to the empty file `to`. */
int fs_copy(int to, int from);

/* Replaces `content` with a regular file's, and a NUL that is not counted. More than `limit` bytes is EFBIG. */
int fs_read_file(int dir_fd, const char *name, size_t limit, struct buffer *content);

/* Whether a regular file has so many bytes at its start. */
bool fs_read_exactly(int dir_fd, const char *name, void *data, size_t size);

/* Writes a private file so that readers see the old content or the new. It is not synced. */
int fs_replace(const struct dir *dir, const char *name, const void *data, size_t size, struct error *err);

/* Writes to a file of the kernel's, in /proc or /sys. */
bool fs_write_setting(const char *directory, const char *name, const char *text);

/* Removes whatever has that name. It follows no link and enters no other file system. A missing name is no error. */
int fs_remove_tree(int dir_fd, const char *name);

static inline bool fs_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* 32 random hexadecimal digits. */
struct random_name {
	char text[33];
};
struct random_name fs_random_name(void);
