#include "transfer/ledger.h"

#include "node/rundir.h"
#include "util/text.h"

enum {
	LAYOUT = 0x4c000000 + sizeof(struct ledger)
};

static int64_t changed_ns(const struct stat *status)
{
	return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000u + (uint64_t)status->st_mtim.tv_nsec);
}

int ledger_open_sidecar(int fd, int cache_fd, const char *file, const char *suffix)
{
	char name[FILE_PATH_SIZE + 16];
	struct stat own, named, status;

	text_format(name, sizeof name, "%s%s", file, suffix);
	cleanup_close int sidecar_fd = cache_fd < 0 ? -1 : fs_open_regular(cache_fd, name, O_RDONLY);
	if (sidecar_fd < 0 || fstat(sidecar_fd, &status) < 0 || !status.st_size || fstat(fd, &own) < 0 ||
	    fstatat(cache_fd, file, &named, AT_SYMLINK_NOFOLLOW) < 0 || named.st_ino != own.st_ino)
		return -1;
	return take_fd(&sidecar_fd);
}

struct stamp stamp_take(int fd, int cache_fd, const char *file)
{
	/* The -wal comes first: SQLite empties it into the file, so in this order no write slips between the two. */
	cleanup_close int wal_fd =
		files_are_sqlite(files_kind(file)) ? ledger_open_sidecar(fd, cache_fd, file, "-wal") : -1;
	struct stamp stamp = { 0 };
	struct stat status;

	if (wal_fd >= 0 && fstat(wal_fd, &status) == 0) {
		stamp.wal_size = (uint64_t)status.st_size;
		stamp.wal_changed_ns = changed_ns(&status);
	}
	if (fstat(fd, &status) == 0) {
		stamp.inode = status.st_ino;
		stamp.size = (uint64_t)status.st_size;
		stamp.changed_ns = changed_ns(&status);
	}
	return stamp;
}

int ledger_write(struct ledger *ledger, const struct dir *work, struct error *err)
{
	ledger->layout = LAYOUT;
	return fs_replace(work, rundir_work_name(LEDGER_FILE, ledger->number).text, ledger, sizeof *ledger, err);
}

#define IS_STRING(field) (memchr(field, '\0', sizeof(field)) != NULL)

int ledger_read(struct ledger *ledger, const struct dir *work, const char *name)
{
	cleanup_close int fd = fs_open_regular(work->fd, name, O_RDONLY);
	const struct build *build = &ledger->build;

	if (fd < 0 || fs_read_at(fd, ledger, sizeof *ledger, 0) != sizeof *ledger || ledger->layout != LAYOUT)
		return -1;
	if (!IS_STRING(ledger->cache) || !IS_STRING(ledger->file) || !IS_STRING(ledger->switches) ||
	    !IS_STRING(build->id) || !IS_STRING(build->version) || !IS_STRING(build->path))
		return -1;
	return *ledger->cache == '.' || strchr(ledger->cache, '/') || files_kind(ledger->file) == FILE_UNKNOWN ? -1 : 0;
}

void ledger_remove(const struct ledger *ledger, const struct dir *work)
{
	unlinkat(work->fd, rundir_work_name(LEDGER_FILE, ledger->number).text, 0);
}
