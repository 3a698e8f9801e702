#include "miopen/sqlsource.h"

#include "util/text.h"

/* SQLite takes no path of 512 bytes. */
enum {
	LONGEST_PATH = 490
};

static const char *const journals[] = { "-wal", "-journal" };

/* SQLite keeps its journals beside the file that a link leads to. A container's file may have no such path here. */
static bool find_real_path(const struct reader_source *source, char real[PATH_MAX])
{
	struct stat opened, named;
	char link[64];

	text_format(link, sizeof link, "/proc/self/fd/%d", source->fd);
	return realpath(link, real) && fstat(source->fd, &opened) == 0 && stat(real, &named) == 0 &&
	       fs_is_same(&opened, &named);
}

static void admit_journal(struct reading *reading, const char *path)
{
	struct stat status;

	if (reading->stopped || fstatat(reading->source->dir->fd, path, &status, 0) < 0)
		return;
	if (!S_ISREG(status.st_mode))
		reading_stop(reading, "its journal is not a regular file");
	else if ((uint64_t)status.st_size > READER_MAX_JOURNAL)
		reading_stop(reading, "its journal is too large");
	reading->size += (uint64_t)status.st_size;
}

static int copy_with_journals(const struct reader_source *source, const char *base, const struct dbfile_scratch *copy)
{
	char path[PATH_MAX + 16];

	if (dbfile_scratch_copy(copy, "", source->fd) < 0)
		return -1;
	for (size_t i = 0; i < COUNT_OF(journals); i++) {
		text_format(path, sizeof path, "%s%s", base, journals[i]);
		cleanup_close int fd = fs_open_input(source->dir->fd, path);

		if (fd < 0 ? errno != ENOENT : dbfile_scratch_copy(copy, journals[i], fd) < 0)
			return -1;
	}
	return 0;
}

int sqlsource_find(struct sqlsource *found, struct reading *reading, struct dbfile_scratch *copy)
{
	const struct reader_source *source = reading->source;
	const bool has_path = source->access == READER_UNTOUCHED && find_real_path(source, found->path);
	const char *base = has_path ? found->path : source->path;
	const uint64_t own_size = reading->size;
	char path[PATH_MAX + 16];

	for (size_t i = 0; i < COUNT_OF(journals); i++) {
		text_format(path, sizeof path, "%s%s", base, journals[i]);
		admit_journal(reading, path);
	}
	if (reading->stopped)
		return 0;
	if (source->access != READER_UNTOUCHED) {
		found->access = DBFILE_SHARED;
		text_format(found->path, sizeof found->path, "%s/%s", source->dir->path, source->path);
	} else if (has_path && reading->size == own_size && strlen(found->path) <= LONGEST_PATH) {
		found->access = DBFILE_IMMUTABLE;
	} else {
		*copy = dbfile_scratch_in(source->scratch);
		if (copy_with_journals(source, base, copy) < 0)
			return error_errno(reading->err, errno, "cannot copy %s and its journals to %s", source->path,
					   source->scratch->path);
		found->access = DBFILE_PRIVATE;
		text_copy(found->path, sizeof found->path, copy->path);
	}
	return 0;
}

uint64_t sqlsource_size(const struct reader_source *source)
{
	char wal[PATH_MAX + 16];
	struct stat status;
	uint64_t size = 0;

	text_format(wal, sizeof wal, "%s-wal", source->path);
	if (fstatat(source->dir->fd, wal, &status, 0) == 0)
		size = (uint64_t)status.st_size;
	return fstat(source->fd, &status) == 0 ? size + (uint64_t)status.st_size : size;
}
