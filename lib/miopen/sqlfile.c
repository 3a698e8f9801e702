#include "miopen/sqlfile.h"

#include "miopen/dbfile.h"
#include "util/text.h"

/* A file system of two files, for one connection. */
struct sqlfile {
	sqlite3_vfs vfs;
	char name[48];
	sqlite3 *db;
	int fd, wal_fd;
	enum sqlfile_access access;
	int failure; /* the errno of a system call that failed */
};

struct handle {
	sqlite3_file base;
	struct sqlfile *file;
	bool is_wal;
};

static int fail(struct sqlfile *file, int status)
{
	file->failure = errno;
	return status;
}

static int handle_read(sqlite3_file *base, void *data, int size, sqlite3_int64 offset)
{
	const struct handle *handle = (struct handle *)base;
	const int fd = handle->is_wal ? handle->file->wal_fd : handle->file->fd;
	const ssize_t got = fd < 0 ? 0 : fs_read_at(fd, data, (size_t)size, (uint64_t)offset);

	if (got < 0)
		return fail(handle->file, SQLITE_IOERR_READ);
	if (got == size)
		return SQLITE_OK;
	memset((char *)data + got, 0, (size_t)(size - got));
	/* SQLite would take the zeroes for the rest of the page. */
	if (handle->file->access == SQLFILE_READ && size > DBFILE_HEADER_SIZE)
		return SQLITE_CORRUPT;
	return SQLITE_IOERR_SHORT_READ;
}

static bool is_writable(const struct handle *handle)
{
	return handle->file->access == SQLFILE_WRITE && !handle->is_wal;
}

static int handle_write(sqlite3_file *base, const void *data, int size, sqlite3_int64 offset)
{
	const struct handle *handle = (struct handle *)base;

	if (!is_writable(handle))
		return SQLITE_READONLY;
	if (fs_write_at(handle->file->fd, data, (size_t)size, (uint64_t)offset) < 0)
		return fail(handle->file, SQLITE_IOERR_WRITE);
	return SQLITE_OK;
}

static int handle_truncate(sqlite3_file *base, sqlite3_int64 size)
{
	const struct handle *handle = (struct handle *)base;

	if (!is_writable(handle))
		return SQLITE_READONLY;
	return ftruncate(handle->file->fd, size) < 0 ? fail(handle->file, SQLITE_IOERR_TRUNCATE) : SQLITE_OK;
}

static int handle_size(sqlite3_file *base, sqlite3_int64 *size)
{
	const struct handle *handle = (struct handle *)base;
	const int fd = handle->is_wal ? handle->file->wal_fd : handle->file->fd;
	struct stat status = { 0 };

	if (fd >= 0 && fstat(fd, &status) < 0)
		return fail(handle->file, SQLITE_IOERR_FSTAT);
	*size = status.st_size;
	/* SQLite refuses all of a file that is shorter than its header says. */
	if (!handle->is_wal && handle->file->access == SQLFILE_READ) {
		const sqlite3_int64 claimed = (sqlite3_int64)dbfile_claimed_size(fd);

		*size = claimed > *size ? claimed : *size;
	}
	return SQLITE_OK;
}

static int handle_nothing(sqlite3_file *base)
{
	(void)base;
	return SQLITE_OK;
}

static int handle_ignore(sqlite3_file *base, int level)
{
	(void)base, (void)level;
	return SQLITE_OK;
}

static int handle_is_reserved(sqlite3_file *base, int *reserved)
{
	(void)base;
	*reserved = false;
	return SQLITE_OK;
}

static int handle_control(sqlite3_file *base, int operation, void *argument)
{
	(void)base, (void)operation, (void)argument;
	return SQLITE_NOTFOUND;
}

/* Version 1 has no shared memory. In exclusive locking mode, SQLite then indexes the -wal on the heap. */
static const sqlite3_io_methods handle_methods = {
	.iVersion = 1,
	.xClose = handle_nothing,
	.xRead = handle_read,
	.xWrite = handle_write,
	.xTruncate = handle_truncate,
	.xSync = handle_ignore,
	.xFileSize = handle_size,
	.xLock = handle_ignore,
	.xUnlock = handle_ignore,
	.xCheckReservedLock = handle_is_reserved,
	.xFileControl = handle_control,
	.xSectorSize = handle_nothing,
	.xDeviceCharacteristics = handle_nothing,
};

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *base, int flags, int *granted)
{
	struct handle *handle = (struct handle *)base;

	(void)name;
	*handle = (struct handle){ .file = vfs->pAppData, .is_wal = flags & SQLITE_OPEN_WAL };
	if (!(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
		return SQLITE_CANTOPEN;
	base->pMethods = &handle_methods;
	if (granted)
		*granted = flags;
	return SQLITE_OK;
}

static int vfs_delete(sqlite3_vfs *vfs, const char *name, int sync)
{
	(void)vfs, (void)name, (void)sync;
	return SQLITE_OK;
}

static int vfs_access(sqlite3_vfs *vfs, const char *name, int flags, int *exists)
{
	const struct sqlfile *file = vfs->pAppData;

	(void)flags;
	*exists = file->wal_fd >= 0 && text_ends_with(name, "-wal");
	return SQLITE_OK;
}

static int vfs_full_path(sqlite3_vfs *vfs, const char *name, int size, char *path)
{
	(void)vfs;
	return text_copy(path, (size_t)size, name) ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int connect_to(struct sqlfile *file)
{
	const int flags = file->access == SQLFILE_WRITE ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
	const sqlite3_vfs *native = sqlite3_vfs_find(NULL);

	if (!native)
		return SQLITE_NOMEM;
	text_format(file->name, sizeof file->name, "descriptors-%p", (void *)file);
	file->vfs = (sqlite3_vfs){
		.iVersion = 1,
		.szOsFile = sizeof(struct handle),
		.mxPathname = 64,
		.zName = file->name,
		.pAppData = file,
		.xOpen = vfs_open,
		.xDelete = vfs_delete,
		.xAccess = vfs_access,
		.xFullPathname = vfs_full_path,
		.xRandomness = native->xRandomness,
		.xSleep = native->xSleep,
		.xCurrentTime = native->xCurrentTime,
	};
	int status = sqlite3_vfs_register(&file->vfs, false);
	if (status == SQLITE_OK)
		status = sqlite3_open_v2("database", &file->db, flags | SQLITE_OPEN_NOMUTEX, file->name);
	if (status == SQLITE_OK)
		status = sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	if (status == SQLITE_OK)
		status = sqlite3_exec(file->db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
	return status;
}

struct sqlfile *sqlfile_open(int fd, int wal_fd, enum sqlfile_access access, struct error *err)
{
	struct sqlfile *file = malloc(sizeof *file);

	if (!file) {
		error_set(err, ENOMEM, "%s", strerror(ENOMEM));
		return NULL;
	}
	*file = (struct sqlfile){ .fd = fd, .wal_fd = wal_fd, .access = access };
	const int status = connect_to(file);
	if (status != SQLITE_OK) {
		sqlfile_error(file, status, err);
		sqlfile_close(&file);
	}
	return file;
}

sqlite3 *sqlfile_db(const struct sqlfile *file)
{
	return file->db;
}

bool sqlfile_is_failure(const struct sqlfile *file, int status)
{
	return file->failure || status == SQLITE_NOMEM;
}

int sqlfile_error(const struct sqlfile *file, int status, struct error *err)
{
	const int code = file->failure ? file->failure : ENOMEM;

	if (sqlfile_is_failure(file, status))
		return error_set(err, code, "%s", strerror(code));
	return error_set(err, EIO, "%s", sqlite3_errstr(status));
}

void sqlfile_close(struct sqlfile **file)
{
	if (!*file)
		return;
	for (sqlite3_stmt *statement; (*file)->db && (statement = sqlite3_next_stmt((*file)->db, NULL));)
		sqlite3_finalize(statement);
	sqlite3_close((*file)->db);
	sqlite3_vfs_unregister(&(*file)->vfs);
	free(*file);
	*file = NULL;
}
