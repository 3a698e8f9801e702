#include "miopen/reader.h"

#include "miopen/dbfile.h"
#include "miopen/reading.h"

/* Returns 1, and adds the size to `*total`, for a regular file within the limit or for none; else 0; or -1. */
static int admit(struct reading *reading, int fd, uint64_t limit, uint64_t *total)
{
	const bool is_main = fd == reading->source->fd;
	struct stat status;

	if (fd < 0 && !is_main)
		return 1;
	if (fstat(fd, &status) < 0)
		return reading_fail(reading, errno);
	if (!S_ISREG(status.st_mode))
		return reading_stop(reading,
				    is_main ? "it is not a regular file" : "its journal is not a regular file");
	if ((uint64_t)status.st_size > limit)
		return reading_stop(reading, is_main ? "it is too large" : "its journal is too large");
	*total += (uint64_t)status.st_size;
	return 1;
}

/* Leaves holes for zeroes, so that a sparse file cannot fill the scratch directory. */
static int copy_start(int to, int from, uint64_t size)
{
	enum {
		PIECE = 256 << 10
	};
	cleanup_free uint8_t *piece = malloc(PIECE);

	if (!piece)
		return -1;
	for (uint64_t offset = 0; offset < size; offset += PIECE) {
		const ssize_t got = fs_read_at(from, piece, PIECE, offset);

		if (got <= 0)
			return (int)got;
		if ((piece[0] || memcmp(piece, piece + 1, (size_t)got - 1)) &&
		    fs_write_at(to, piece, (size_t)got, offset) < 0)
			return -1;
	}
	return 0;
}

static int read_tables(struct reading *reading, int fd)
{
	return reading->source->kind == FILE_KERNELS ? reader_kernels(reading, fd) : reader_perf(reading, fd);
}

static int read_rolled_back(struct reading *reading, uint64_t original_size)
{
	const struct reader_source *source = reading->source;

	if (!original_size)
		return 0;
	if (original_size > READER_MAX_ROLLBACK)
		return reading_stop(reading, "it is too large to roll back");
	if (!source->scratch)
		return error_set(reading->err, EINVAL, "cannot roll back %s: there is no place for a copy",
				 source->path);
	cleanup_close int copy_fd = fs_open_scratch(source->scratch, reading->err);
	if (copy_fd < 0)
		return -1;
	if (copy_start(copy_fd, source->fd, original_size) < 0 || dbfile_roll_back(copy_fd, source->journal_fd) < 0)
		return error_errno(reading->err, errno, "cannot roll back a copy of %s", source->path);
	return read_tables(reading, copy_fd);
}

static int read_database(struct reading *reading)
{
	const struct reader_source *source = reading->source;
	const uint64_t size = reading->size;
	uint64_t original_size = 0;
	int result;

	/* Beside an empty file, SQLite too ignores both kinds of journal. */
	if (!size)
		return 0;
	if ((result = admit(reading, source->wal_fd, READER_MAX_ROLLBACK, &reading->size)) <= 0)
		return result;
	const bool has_wal = reading->size > size;
	if ((result = admit(reading, source->journal_fd, READER_MAX_ROLLBACK, &reading->size)) <= 0)
		return result;
	if (source->journal_fd >= 0 && (result = dbfile_journal_is_hot(source->journal_fd, &original_size)))
		return result < 0 ? reading_fail(reading, errno) : read_rolled_back(reading, original_size);
	/* While a -wal is being folded in, the header may be ahead of the file. */
	if (!has_wal && dbfile_claimed_size(source->fd) > size)
		reading_damage(reading, "it is truncated, and what lay beyond its end is lost");
	return read_tables(reading, source->fd);
}

int reader_visit(const struct reader_source *source, const struct reader_visitor *visitor, int64_t *last_row,
		 struct error *err)
{
	struct reading reading = { .source = source, .visitor = visitor, .err = err, .last_row = source->known };
	const bool is_database = files_are_sqlite(source->kind);

	if (!is_database && source->kind != FILE_FIND && source->kind != FILE_PERF_TEXT)
		return error_set(err, EINVAL, "cannot read %s: it is of no known kind", source->path);
	int result = admit(&reading, source->fd, is_database ? READER_MAX_DATABASE : READER_MAX_TEXT, &reading.size);
	if (result > 0)
		result = is_database ? read_database(&reading) : reader_text(&reading);
	reading_end(&reading);
	if (last_row)
		*last_row = reading.last_row;
	return result;
}
