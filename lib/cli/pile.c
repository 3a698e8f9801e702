#include "cli/pile.h"

#include "util/text.h"

int pile_open(struct pile *pile, const struct dir *scratch, const struct build *build, const char *file,
	      struct error *err)
{
	*pile = (struct pile){ .scratch = scratch, .spool = spool_open(scratch, build, file, err), .fd = -1 };
	return pile->spool ? 0 : -1;
}

struct cursor *pile_read(struct pile *pile, struct error *err)
{
	if (pile->spool) {
		pile->fd = fs_open_scratch(pile->scratch, err);
		if (pile->fd < 0 || spool_finish(pile->spool, pile->fd, err) < 0)
			return NULL;
		spool_free(&pile->spool);
	}
	return cursor_open_fd(pile->fd, pile->scratch->path, NULL, err);
}

int pile_next(struct cursor *cursor, struct error *err)
{
	int found = cursor_next(cursor, err);

	if (found > 0)
		found = cursor_load(cursor, err);
	if (found >= 0 && cursor->state != SEGMENT_SOUND)
		return error_set(err, EIO, "a temporary file in %s was damaged; set TMPDIR to another directory",
				 cursor->path);
	return found;
}

void pile_free(struct pile *pile)
{
	spool_free(&pile->spool);
	close_fd(&pile->fd);
}

int pile_visit_file(const struct pile *pile, const char *path, enum file_kind kind,
		    const struct reader_visitor *visitor, struct error *err)
{
	cleanup_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	const struct reader_source source = { .kind = kind,
					      .dir = &(struct dir){ .fd = AT_FDCWD },
					      .path = path,
					      .fd = fd,
					      .scratch = pile->scratch,
					      .hand_edited = true };

	return fd < 0 ? error_errno(err, errno, "cannot read %s", path) : reader_visit(&source, visitor, NULL, err);
}
