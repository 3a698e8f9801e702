#include "cli/sorter.h"

#include "util/text.h"

int sorter_open(struct sorter *sorter, const struct dir *scratch, const struct build *build, const char *file,
		struct error *err)
{
	*sorter = (struct sorter){ .scratch = scratch, .spool = spool_open(scratch, build, file, err), .fd = -1 };
	return sorter->spool ? 0 : -1;
}

struct cursor *sorter_read(struct sorter *sorter, struct error *err)
{
	if (sorter->spool) {
		sorter->fd = fs_open_scratch(sorter->scratch, err);
		if (sorter->fd < 0 || spool_finish(sorter->spool, sorter->fd, err) < 0)
			return NULL;
		spool_free(&sorter->spool);
	}
	return cursor_open_fd(sorter->fd, sorter->scratch->path, NULL, err);
}

enum lookup sorter_next(struct cursor *cursor, struct error *err)
{
	const enum lookup found = cursor_next(cursor, err);

	if (found == LOOKUP_FAILED || (found == LOOKUP_FOUND && cursor_load(cursor, err) == VERDICT_FAILED))
		return LOOKUP_FAILED;
	if (cursor->state != SEGMENT_SOUND)
		return error_set(err, EIO, "a temporary file in %s was damaged; set TMPDIR to another directory",
				 cursor->path);
	return found;
}

void sorter_free(struct sorter *sorter)
{
	spool_free(&sorter->spool);
	close_fd(&sorter->fd);
}

int sorter_visit_file(const struct sorter *sorter, const char *path, enum file_kind kind,
		      const struct reader_visitor *visitor, struct error *err)
{
	cleanup_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	const struct reader_source source = { .kind = kind,
					      .dir = &(struct dir){ .fd = AT_FDCWD },
					      .path = path,
					      .fd = fd,
					      .scratch = sorter->scratch,
					      .hand_edited = true };

	return fd < 0 ? error_errno(err, errno, "cannot read %s", path) : reader_visit(&source, visitor, NULL, err);
}
