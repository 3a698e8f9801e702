#include "miopen/dbfile.h"

#include <sys/statvfs.h>

#include "util/text.h"

int dbfile_connect(sqlite3 **db, const char *path, enum dbfile_access access)
{
	const int flags = access == DBFILE_IMMUTABLE ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
	char uri[3 * PATH_MAX + 32] = "file:";

	for (; *path; path++)
		text_append(uri, sizeof uri, "%%%02x", (uint8_t)*path);
	text_append(uri, sizeof uri, "%s", access == DBFILE_IMMUTABLE ? "?immutable=1" : "");
	const int status = sqlite3_open_v2(uri, db, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
					   access == DBFILE_SHARED ? NULL : "unix-none");

	if (status != SQLITE_OK || access != DBFILE_PRIVATE)
		return status;
	return sqlite3_exec(*db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
}

void dbfile_close(sqlite3 **db)
{
	for (sqlite3_stmt *statement; *db && (statement = sqlite3_next_stmt(*db, NULL));)
		sqlite3_finalize(statement);
	sqlite3_close(*db);
	*db = NULL;
}

/* Older releases of SQLite also say "full" when a damaged page points beyond the greatest page number. */
static bool is_disk_full(sqlite3 *db)
{
	const char *path = sqlite3_db_filename(db, "main");
	struct statvfs disk;

	return sqlite3_libversion_number() >= 3040000 || !path || statvfs(path, &disk) < 0 ||
	       (uint64_t)disk.f_bavail * disk.f_frsize < 1 << 20;
}

int dbfile_errno(sqlite3 *db, int status)
{
	switch (status) {
	case SQLITE_NOMEM:
		return ENOMEM;
	case SQLITE_FULL:
		return is_disk_full(db) ? ENOSPC : 0;
	case SQLITE_BUSY:
	case SQLITE_PROTOCOL:
		return EAGAIN;
	case SQLITE_CANTOPEN:
	case SQLITE_IOERR:
		/* A journal can be cut short, or claim a size that no file can have. */
		if (sqlite3_extended_errcode(db) == SQLITE_IOERR_SHORT_READ || sqlite3_system_errno(db) == EFBIG)
			return 0;
		return sqlite3_system_errno(db) && sqlite3_system_errno(db) != EBADMSG ? sqlite3_system_errno(db) : EIO;
	default:
		return 0;
	}
}

int dbfile_error(sqlite3 *db, int status, struct error *err)
{
	const int code = dbfile_errno(db, status);

	return error_set(err, code ? code : EIO, "%s", code ? strerror(code) : sqlite3_errstr(status));
}

struct dbfile_scratch dbfile_scratch_in(const struct dir *dir)
{
	struct dbfile_scratch scratch = { .dir = dir, .name = fs_random_name() };

	text_format(scratch.path, sizeof scratch.path, "%s/%s", dir->path, scratch.name.text);
	return scratch;
}

int dbfile_scratch_create(const struct dbfile_scratch *scratch, const char *suffix)
{
	char name[NAME_MAX];

	text_format(name, sizeof name, "%s%s", scratch->name.text, suffix);
	return fs_open_regular(scratch->dir->fd, name, O_RDWR | O_CREAT | O_EXCL);
}

/* A journal's last bytes can name another file, which SQLite then deletes. With zeroes after them, they do not. */
static int disarm_journal(int fd)
{
	const off_t size = lseek(fd, 0, SEEK_END);

	return size < 0 ? -1 : ftruncate(fd, size + 16);
}

int dbfile_scratch_copy(const struct dbfile_scratch *scratch, const char *suffix, int from)
{
	cleanup_close int to = dbfile_scratch_create(scratch, suffix);
	struct stat status;

	if (to < 0 || fstat(from, &status) < 0 || ftruncate(to, status.st_size) < 0)
		return -1;
	for (off_t start, end = 0; (start = lseek(from, end, SEEK_DATA)) >= 0;)
		if ((end = lseek(from, start, SEEK_HOLE)) < 0 ||
		    fs_copy_range(to, from, (uint64_t)start, (uint64_t)(end - start)) < 0)
			return -1;
	if (errno != ENXIO)
		return -1;
	return strcmp(suffix, "-journal") ? 0 : disarm_journal(to);
}

void dbfile_remove_journals(int dir_fd, const char *name)
{
	static const char *const suffixes[] = { "-wal", "-journal" };
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (text_format(path, sizeof path, "%s%s", name, suffixes[i]))
			unlinkat(dir_fd, path, 0);
}

void dbfile_scratch_unlink(struct dbfile_scratch *scratch)
{
	if (!scratch->dir)
		return;
	unlinkat(scratch->dir->fd, scratch->name.text, 0);
	dbfile_remove_journals(scratch->dir->fd, scratch->name.text);
}

int dbfile_settle(const struct dir *dir, const char *name, struct error *err)
{
	cleanup(dbfile_close) sqlite3 *db = NULL;
	char path[PATH_MAX];

	text_format(path, sizeof path, "%s-journal", name);
	cleanup_close int journal_fd = fs_open_regular(dir->fd, path, O_WRONLY);

	if (journal_fd < 0 ? errno != ENOENT : disarm_journal(journal_fd) < 0)
		return error_at(err, errno, "cannot write", dir, path);
	text_format(path, sizeof path, "%s/%s", dir->path, name);
	int status = dbfile_connect(&db, path, DBFILE_PRIVATE);

	if (status == SQLITE_OK)
		status = sqlite3_exec(db, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF", NULL, NULL, NULL);
	const int code = dbfile_errno(db, status);

	return code ? error_at(err, code, "cannot write", dir, name) : 0;
}
