#include "cli/export/outdir.h"

#include "util/text.h"

int outdir_check_free(const char *top, const char *file, struct error *err)
{
	char path[PATH_MAX];
	struct stat status;

	text_format(path, sizeof path, "%s/%s", top, file);
	if (lstat(path, &status) < 0)
		return 0;
	return error_set(err, EEXIST, "%s exists; choose another directory, or replace its files with --force", path);
}

int outdir_create(struct outfile *out, const char *top, const char *file, struct error *err)
{
	char path[PATH_MAX];

	if (!text_format(path, sizeof path, "%s/%s", top, file))
		return error_errno(err, ENAMETOOLONG, "cannot create %s", path);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(path, 0777) < 0 && errno != EEXIST)
			return error_errno(err, errno, "cannot create %s", path);
	}
	text_copy(out->name, sizeof out->name, basename(file));
	path[basename(path) - path - 1] = '\0';
	if (dir_open(&out->dir, path, err) < 0)
		return -1;
	text_format(out->temporary, sizeof out->temporary, ".miopen-cache-%s.tmp", fs_random_name().text);
	out->fd = openat(out->dir.fd, out->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	return out->fd < 0 ? error_at(err, errno, "cannot create", &out->dir, out->name) : 0;
}

int outdir_commit(struct outfile *out, struct error *err)
{
	static const char *const journals[] = { "-wal", "-shm", "-journal" };
	char name[NAME_MAX + 16];

	if (fsync(out->fd) < 0 || close(take_fd(&out->fd)) < 0)
		return error_at(err, errno, "cannot write", &out->dir, out->name);
	/* SQLite would apply an older database's journal to this one. */
	for (size_t i = 0; i < COUNT_OF(journals); i++) {
		text_format(name, sizeof name, "%s%s", out->name, journals[i]);
		if (unlinkat(out->dir.fd, name, 0) < 0 && errno != ENOENT && errno != ENAMETOOLONG)
			return error_at(err, errno, "cannot remove", &out->dir, name);
	}
	if (renameat(out->dir.fd, out->temporary, out->dir.fd, out->name) < 0)
		return error_at(err, errno, "cannot create", &out->dir, out->name);
	*out->temporary = '\0';
	return 0;
}

void outdir_discard(struct outfile *out)
{
	close_fd(&out->fd);
	if (*out->temporary)
		unlinkat(out->dir.fd, out->temporary, 0);
	dir_close(&out->dir);
}
