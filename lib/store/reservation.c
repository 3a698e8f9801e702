#include "store/reservation.h"

#include <time.h>

#include "util/clock.h"
#include "util/text.h"

enum {
	LAPSE_SECONDS = 60,
	RENEWAL_MS = 10000,
	MOST_TURNS = 4,
	LARGEST_FILE = 32 << 10,
};

enum standing {
	STANDING_FREE,
	STANDING_TAKEN,
	STANDING_UNKNOWN, /* taken, but for which segments cannot be read, or not yet */
};

/* The file holds names, each ended by a NUL. */
static void drop_named(struct names *segments, const char *named, size_t size)
{
	size_t kept = 0;

	array_for_each(segment, segments) {
		if (memmem(named, size, *segment, strlen(*segment) + 1))
			free(*segment);
		else
			segments->items[kept++] = *segment;
	}
	segments->count = kept;
}

static enum standing read_turn(const struct dir *dir, const char *name, struct names *segments)
{
	char named[LARGEST_FILE];
	struct stat status;

	if (fstatat(dir->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return STANDING_FREE;
	if (status.st_mtime <= time(NULL) - LAPSE_SECONDS || status.st_mtime >= time(NULL) + LAPSE_SECONDS) {
		unlinkat(dir->fd, name, 0);
		return STANDING_FREE;
	}

	cleanup_close int fd = fs_open_regular(dir->fd, name, O_RDONLY);
	if (fd < 0)
		return errno == ENOENT ? STANDING_FREE : STANDING_UNKNOWN;

	const ssize_t size = pread(fd, named, sizeof named, 0);
	if (size <= 0)
		return STANDING_UNKNOWN;
	drop_named(segments, named, (size_t)size);
	return STANDING_TAKEN;
}

bool reservation_find(struct reservation *reservation, const struct dir *dir, struct names *segments)
{
	*reservation = (struct reservation){ 0 };
	for (int number = 0; number < MOST_TURNS && segments->count; number++) {
		char name[sizeof reservation->name];

		text_format(name, sizeof name, ".miopen-cache-turn%d.merge", number);

		const enum standing standing = read_turn(dir, name, segments);
		if (standing == STANDING_UNKNOWN)
			return false;
		/* All who come at once try for the same name, so one of them gets it. */
		if (standing == STANDING_FREE && !*reservation->name)
			text_copy(reservation->name, sizeof reservation->name, name);
	}
	return *reservation->name;
}

int reservation_take(struct reservation *reservation, const struct dir *dir, const struct names *segments,
		     struct error *err)
{
	cleanup_close int fd = openat(dir->fd, reservation->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	cleanup(buffer_free) struct buffer named = { 0 };

	if (fd < 0)
		return errno == EEXIST ? 0 : error_at(err, errno, "cannot create a file in", dir, NULL);
	reservation->dir = dir;
	reservation->renewed = clock_ms();
	/* If any of this fails, others just stand back for longer. */
	array_for_each(segment, segments)
		if (buffer_append(&named, *segment, strlen(*segment) + 1) < 0)
			return 0;
	if (fchmod(fd, 0640) == 0)
		fs_write_at(fd, named.data, named.size, 0);
	return 0;
}

void reservation_renew(struct reservation *reservation)
{
	if (!reservation->dir || clock_ms() < reservation->renewed + RENEWAL_MS)
		return;
	utimensat(reservation->dir->fd, reservation->name, NULL, AT_SYMLINK_NOFOLLOW);
	reservation->renewed = clock_ms();
}

void reservation_end(struct reservation *reservation)
{
	if (reservation->dir)
		unlinkat(reservation->dir->fd, reservation->name, 0);
	reservation->dir = NULL;
}
