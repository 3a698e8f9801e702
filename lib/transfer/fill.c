#include "transfer/fill.h"

#include "miopen/dbfile.h"
#include "miopen/files.h"
#include "miopen/writer.h"
#include "transfer/proc.h"
#include "util/text.h"

/* So much is written between two looks at the lease. Nothing keeps MIOpen out of a text file once that has broken. */
enum {
	DATABASE_PIECE = 16 << 20,
	TEXT_PIECE = 1 << 20
};

struct sidecar_name {
	char text[FILE_PATH_SIZE + 16];
};

static struct sidecar_name sidecar(const struct fill_request *request, const char *suffix)
{
	const char *slash = strchr(request->file, '/');
	struct sidecar_name name;

	text_format(name.text, sizeof name.text, "%s%s", slash ? slash + 1 : request->file, suffix);
	return name;
}

/* The directory that holds the file, unless that has become a link. */
static int open_parent(const struct fill_request *request)
{
	const char *slash = strchr(request->file, '/');
	char name[FILE_PATH_SIZE] = ".";

	if (slash)
		text_format(name, sizeof name, "%.*s", (int)(slash - request->file), request->file);
	return openat(request->cache->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int check_lease(const struct fill_request *request)
{
	if (!request->leased || proc_holds_lease(request->fd))
		return 0;
	errno = ENOLCK;
	return -1;
}

static int copy_image(const struct fill_request *request, int image_fd, uint64_t size)
{
	const bool is_text = !files_are_sqlite(files_kind(request->file));
	const uint64_t piece = is_text ? TEXT_PIECE : DATABASE_PIECE;

	if (fs_reflink(request->fd, image_fd) == 0)
		return 0;
	/* With its space reserved, no write can end short. A database has its journal for that, and is spared the cost.
	 */
	if (is_text && fallocate(request->fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) < 0 && errno != EOPNOTSUPP)
		return -1;
	for (uint64_t offset = 0; offset < size; offset += piece)
		if (check_lease(request) < 0 ||
		    fs_copy_range(request->fd, image_fd, offset, size - offset < piece ? size - offset : piece) < 0)
			return -1;
	return 0;
}

/* Empty lines first, then the pages from last to first: a line gets its key only when the rest of it is there. */
static int copy_backwards(const struct fill_request *request, uint64_t size)
{
	const uint64_t pages = (size + WRITER_TEXT_PAGE - 1) / WRITER_TEXT_PAGE;
	char page[WRITER_TEXT_PAGE];

	memset(page, '\n', sizeof page);
	for (uint64_t done = 0; done < 2 * pages; done++) {
		const uint64_t offset = (done < pages ? done : 2 * pages - 1 - done) * sizeof page;
		const size_t length = size - offset < sizeof page ? size - offset : sizeof page;

		if (done % (TEXT_PIECE / sizeof page) == 0 && check_lease(request) < 0)
			return -1;
		if (done >= pages && fs_read_at(request->image_fd, page, length, offset) != (ssize_t)length)
			return -1;
		if (fs_write_at(request->fd, page, length, offset) < 0)
			return -1;
	}
	return 0;
}

/* After a failure, unless MIOpen has the file by now. */
static int take_back(const struct fill_request *request)
{
	const int code = errno;

	if (code != ENOLCK && ftruncate(request->fd, 0) < 0)
		return -1;
	errno = code;
	return -1;
}

static int fill_text(const struct fill_request *request, uint64_t size)
{
	if (check_lease(request) < 0 || ftruncate(request->fd, 0) < 0)
		return -1;
	if (!size)
		return 0;
	if ((request->has_long_lines ? copy_backwards(request, size) : copy_image(request, request->image_fd, size)) <
	    0)
		return take_back(request);
	return 0;
}

/* The lock keeps MIOpen out while this process lives, and the hot journal undoes its work if it does not. */
static int fill_database(const struct fill_request *request, int image_fd, uint64_t size)
{
	const struct sidecar_name journal = sidecar(request, "-journal");
	cleanup_close int parent_fd = open_parent(request);
	const bool guarded = request->guard_fd >= 0;

	if (parent_fd < 0 || check_lease(request) < 0 || (!guarded && ftruncate(request->fd, 0) < 0))
		return -1;
	unlinkat(parent_fd, sidecar(request, "-wal").text, 0);
	unlinkat(parent_fd, sidecar(request, "-shm").text, 0);
	unlinkat(parent_fd, journal.text, 0);
	if (!size)
		return 0;

	cleanup_close int journal_fd = fs_open_regular(parent_fd, journal.text, O_WRONLY | O_CREAT | O_EXCL);
	if (journal_fd < 0 || dbfile_write_journal(journal_fd, request->guard_fd) < 0)
		return -1;
	if (copy_image(request, image_fd, size) < 0 || ftruncate(request->fd, (off_t)size) < 0)
		return guarded ? -1 : take_back(request);
	return unlinkat(parent_fd, journal.text, 0);
}

int fill_file(const void *argument, void *result, struct error *err)
{
	const struct fill_request *request = argument;
	const int image_fd = request->image_fd >= 0 ? request->image_fd : request->guard_fd;
	struct stat image = { 0 };
	int outcome = image_fd >= 0 ? fstat(image_fd, &image) : 0;

	(void)result;
	if (outcome == 0 && !files_are_sqlite(files_kind(request->file))) {
		outcome = fill_text(request, (uint64_t)image.st_size);
	} else if (outcome == 0 && dbfile_lock(request->fd) < 0) {
		errno = ENOLCK;
		outcome = -1;
	} else if (outcome == 0) {
		outcome = fill_database(request, image_fd, (uint64_t)image.st_size);

		const int code = errno;
		dbfile_unlock(request->fd);
		errno = code;
	}
	if (outcome < 0 && errno == ENOLCK)
		return error_set(err, ENOLCK, "the kernel let MIOpen open %s before it was filled", request->file);
	return outcome < 0 ? error_at(err, errno, "cannot fill", request->cache, request->file) : 0;
}
