#include "miopen/dbfile.h"

#include <sqlite3.h>

#include "miopen/sqlfile.h"
#include "util/text.h"

#define HEADER_MAGIC "SQLite format 3"
#define JOURNAL_MAGIC "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"

enum {
	MODE_ROLLBACK = 1,
	MODE_WAL = 2
};
enum {
	MAX_PAGE_SIZE = 65536,
	JOURNAL_SECTOR = 4096,
	JOURNAL_MAGIC_SIZE = 8,
	JOURNAL_HEADER_SIZE = 28
};

/* A journal is a series of such headers, each alone in a sector and followed by its records. A record is a page's
 * number, its old content and a checksum. */
struct journal_header {
	uint32_t records, nonce, original_pages, sector_size, page_size;
};

static bool is_power_of_two(uint32_t size, uint32_t least)
{
	return size >= least && size <= MAX_PAGE_SIZE && !(size & (size - 1));
}

/* Returns the page size, or 0 if the file is no database. */
static uint32_t read_header(int fd, uint8_t header[DBFILE_HEADER_SIZE])
{
	if (fs_read_at(fd, header, DBFILE_HEADER_SIZE, 0) != DBFILE_HEADER_SIZE ||
	    memcmp(header, HEADER_MAGIC, sizeof HEADER_MAGIC))
		return 0;
	const uint32_t coded = get_be16(header + DBFILE_PAGE_SIZE_AT), size = coded == 1 ? MAX_PAGE_SIZE : coded;
	return is_power_of_two(size, 512) ? size : 0;
}

static void stamp(uint8_t header[DBFILE_HEADER_SIZE], uint32_t mark, bool wal_mode)
{
	memset(header + DBFILE_MODE_AT, wal_mode ? MODE_WAL : MODE_ROLLBACK, 2);
	put_be32(header + DBFILE_MARK_AT, mark);
}

void dbfile_make_header(uint8_t header[DBFILE_HEADER_SIZE], uint32_t page_size, uint32_t page_count, uint32_t mark,
			bool wal_mode)
{
	memset(header, 0, DBFILE_HEADER_SIZE);
	memcpy(header, HEADER_MAGIC, sizeof HEADER_MAGIC);
	put_be16(header + DBFILE_PAGE_SIZE_AT, page_size == MAX_PAGE_SIZE ? 1 : (uint16_t)page_size);
	put_be32(header + 20, 0x00402020); /* no bytes reserved, and the fixed shares of a page that a cell may take */
	put_be32(header + DBFILE_CHANGES_AT, 1);
	put_be32(header + DBFILE_PAGE_COUNT_AT, page_count);
	put_be32(header + 40, 1); /* changes of the schema */
	put_be32(header + 44, 4); /* the schema's format */
	put_be32(header + 56, 1); /* UTF-8 */
	put_be32(header + DBFILE_COUNT_VALID_AT, 1);
	put_be32(header + 96, 3026000); /* the release of SQLite that wrote last */
	stamp(header, mark, wal_mode);
}

uint32_t dbfile_mark(int fd)
{
	uint8_t header[DBFILE_HEADER_SIZE];

	return read_header(fd, header) ? get_be32(header + DBFILE_MARK_AT) : 0;
}

int dbfile_stamp(int fd, uint32_t mark, bool wal_mode)
{
	uint8_t header[DBFILE_HEADER_SIZE];

	if (!read_header(fd, header)) {
		errno = EBADMSG;
		return -1;
	}
	stamp(header, mark, wal_mode);
	return fs_write_at(fd, header, sizeof header, 0);
}

uint64_t dbfile_claimed_size(int fd)
{
	uint8_t header[DBFILE_HEADER_SIZE];
	const uint64_t page_size = read_header(fd, header);

	if (!page_size || memcmp(header + DBFILE_CHANGES_AT, header + DBFILE_COUNT_VALID_AT, 4))
		return 0;
	return page_size * get_be32(header + DBFILE_PAGE_COUNT_AT);
}

static int set_lock(int fd, short type)
{
	struct flock lock = {
		.l_type = type,
		.l_whence = SEEK_SET,
		.l_start = DBFILE_LOCK_OFFSET,
		.l_len = DBFILE_LOCK_SIZE,
	};

	return fcntl(fd, F_SETLK, &lock);
}

int dbfile_lock(int fd)
{
	return set_lock(fd, F_WRLCK);
}

void dbfile_unlock(int fd)
{
	set_lock(fd, F_UNLCK);
}

static size_t record_size(const struct journal_header *header)
{
	return 4 + (size_t)header->page_size + 4;
}

static uint32_t page_checksum(const struct journal_header *header, const uint8_t *page)
{
	uint32_t sum = header->nonce;

	for (int at = (int)header->page_size - 200; at > 0; at -= 200)
		sum += page[at];
	return sum;
}

static int write_records(int journal_fd, int original_fd, struct journal_header *header)
{
	uint8_t original[DBFILE_HEADER_SIZE];
	struct stat status;

	if (fstat(original_fd, &status) < 0)
		return -1;
	if (!status.st_size)
		return 0;
	header->page_size = read_header(original_fd, original);
	if (!header->page_size || status.st_size % header->page_size || status.st_size > DBFILE_LOCK_OFFSET) {
		errno = EINVAL;
		return -1;
	}
	header->records = header->original_pages = (uint32_t)(status.st_size / header->page_size);

	const size_t size = record_size(header);
	cleanup_free uint8_t *record = calloc(1, size);
	if (!record)
		return -1;
	for (uint64_t i = 0; i < header->records; i++) {
		if (fs_read_at(original_fd, record + 4, header->page_size, i * header->page_size) < 0)
			return -1;
		put_be32(record, (uint32_t)i + 1);
		put_be32(record + size - 4, page_checksum(header, record + 4));
		if (fs_write_at(journal_fd, record, size, JOURNAL_SECTOR + i * size) < 0)
			return -1;
	}
	return 0;
}

int dbfile_write_journal(int journal_fd, int original_fd)
{
	struct journal_header header = { .page_size = 4096 };
	uint8_t sector[JOURNAL_SECTOR] = { 0 };

	if (original_fd >= 0 && write_records(journal_fd, original_fd, &header) < 0)
		return -1;
	put_be32(sector + 8, header.records);
	put_be32(sector + 16, header.original_pages);
	put_be32(sector + 20, JOURNAL_SECTOR);
	put_be32(sector + 24, header.page_size);
	if (fs_write_at(journal_fd, sector, sizeof sector, 0) < 0)
		return -1;
	/* It is the magic number that makes a journal hot, so that comes last. */
	return fs_write_at(journal_fd, JOURNAL_MAGIC, JOURNAL_MAGIC_SIZE, 0);
}

/* Returns 1 for a sound header, 0 for none, or -1. */
static int read_journal_header(int journal_fd, uint64_t offset, struct journal_header *header)
{
	uint8_t bytes[JOURNAL_HEADER_SIZE];
	const ssize_t got = fs_read_at(journal_fd, bytes, sizeof bytes, offset);

	if (got != sizeof bytes || memcmp(bytes, JOURNAL_MAGIC, JOURNAL_MAGIC_SIZE))
		return got < 0 ? -1 : 0;
	header->records = get_be32(bytes + 8);
	header->nonce = get_be32(bytes + 12);
	/* Only the first header's sizes count. */
	if (!offset) {
		header->original_pages = get_be32(bytes + 16);
		header->sector_size = get_be32(bytes + 20);
		header->page_size = get_be32(bytes + 24);
	}
	return is_power_of_two(header->sector_size, 32) && is_power_of_two(header->page_size, 512);
}

int dbfile_journal_is_hot(int journal_fd, uint64_t *original_size)
{
	struct journal_header header = { 0 };
	const int found = read_journal_header(journal_fd, 0, &header);

	*original_size = (uint64_t)header.original_pages * header.page_size;
	return found;
}

/* Returns 1 if all of a header's records were there; 0 at one that is not whole, which ends the journal; or -1. */
static int restore_pages(int fd, int journal_fd, const struct journal_header *header, uint64_t *offset)
{
	const size_t size = record_size(header);
	cleanup_free uint8_t *record = malloc(size);

	if (!record)
		return -1;
	for (uint32_t i = 0; i < header->records; i++, *offset += size) {
		const ssize_t got = fs_read_at(journal_fd, record, size, *offset);

		if (got != (ssize_t)size)
			return got < 0 ? -1 : 0;
		const uint64_t page = get_be32(record);
		if (!page || get_be32(record + size - 4) != page_checksum(header, record + 4))
			return 0;
		if (page <= header->original_pages &&
		    fs_write_at(fd, record + 4, header->page_size, (page - 1) * header->page_size) < 0)
			return -1;
	}
	return 1;
}

int dbfile_roll_back(int fd, int journal_fd)
{
	struct journal_header header = { 0 };
	uint64_t offset = 0;
	int more = read_journal_header(journal_fd, 0, &header);

	if (more > 0 && ftruncate(fd, (off_t)header.original_pages * header.page_size) < 0)
		return -1;
	while (more > 0) {
		offset += header.sector_size;
		more = restore_pages(fd, journal_fd, &header, &offset);
		offset += -offset % header.sector_size;
		if (more > 0)
			more = read_journal_header(journal_fd, offset, &header);
	}
	return more;
}

static int fold_wal(int fd, int wal_fd, struct error *err)
{
	cleanup(sqlfile_close) struct sqlfile *file = sqlfile_open(fd, wal_fd, SQLFILE_WRITE, err);

	if (!file)
		return -1;
	const int status = sqlite3_exec(sqlfile_db(file), "PRAGMA wal_checkpoint", NULL, NULL, NULL);
	return status == SQLITE_OK ? 0 : sqlfile_error(file, status, err);
}

int dbfile_settle(const struct dir *dir, const char *name, struct error *err)
{
	char wal[PATH_MAX], shm[PATH_MAX];
	uint8_t header[DBFILE_HEADER_SIZE];
	cleanup_close int probe_fd = fs_open_regular(dir->fd, name, O_RDONLY);

	if (probe_fd < 0)
		return error_at(err, errno, "cannot open", dir, name);
	if (!read_header(probe_fd, header))
		return 0;
	text_format(wal, sizeof wal, "%s-wal", name);
	text_format(shm, sizeof shm, "%s-shm", name);
	cleanup_close int wal_fd = fs_open_regular(dir->fd, wal, O_RDONLY);
	if (wal_fd < 0 && errno != ENOENT)
		return error_at(err, errno, "cannot open", dir, wal);
	if (wal_fd < 0 && header[DBFILE_MODE_AT] == MODE_ROLLBACK)
		return 0;

	cleanup_close int fd = fs_open_regular(dir->fd, name, O_RDWR);
	if (fd < 0)
		return error_at(err, errno, "cannot write", dir, name);
	if (wal_fd >= 0 && fold_wal(fd, wal_fd, err) < 0)
		return error_wrap(err, "cannot fold %s/%s into its database", dir->path, wal);
	if (dbfile_stamp(fd, dbfile_mark(fd), false) < 0)
		return error_at(err, errno, "cannot write", dir, name);
	if (wal_fd >= 0 && unlinkat(dir->fd, wal, 0) < 0)
		return error_at(err, errno, "cannot remove", dir, wal);
	unlinkat(dir->fd, shm, 0);
	return 0;
}
