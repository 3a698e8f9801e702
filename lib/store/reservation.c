#include "store/reservation.h"

#include <time.h>

#include "util/clock.h"
#include "util/text.h"

enum {
	MOST_TURNS = 4,
	/* With so many segments free, a reservation that is still empty holds nobody back: its maker may have stalled.
	 */
	OVERDUE_AT = 24,
	LARGEST_FILE = 32 << 10,
};

enum standing {
	STANDING_FREE,
	STANDING_LAPSED,
	STANDING_TAKEN,
	STANDING_UNKNOWN, /* taken, but for which segments cannot be read, or not yet */
};

/* The file holds names, each ended by a NUL. */
static bool is_unnamed(const char *segment, const void *context)
{
	const struct bytes *named = context;

	return !memmem(named->data, named->size, segment, strlen(segment) + 1);
}

static enum standing read_turn(const struct dir *dir, const char *name, struct names *segments)
{
	uint8_t named[LARGEST_FILE];
	struct stat status;

	if (fstatat(dir->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return STANDING_FREE;
	if (lease_has_lapsed(&status))
		return STANDING_LAPSED;

	cleanup_close int fd = fs_open_regular(dir->fd, name, O_RDONLY);

	if (fd < 0)
		return errno == ENOENT ? STANDING_FREE : STANDING_UNKNOWN;

	const ssize_t size = pread(fd, named, sizeof named, 0);

	if (size <= 0)
		return STANDING_UNKNOWN;
	names_keep(segments, is_unnamed, &(struct bytes){ named, (size_t)size });
	return STANDING_TAKEN;
}

static struct short_text name_of(int number)
{
	struct short_text name;

	text_format(name.text, sizeof name.text, ".miopen-cache-turn%d.merge", number);
	return name;
}

static bool find_turn(struct lease *turn, const struct dir *dir, struct names *segments, bool removes_lapsed)
{
	*turn = (struct lease){ 0 };
	for (int number = 0; number < MOST_TURNS && segments->count; number++) {
		const struct short_text name = name_of(number);
		const enum standing standing = read_turn(dir, name.text, segments);

		if (standing == STANDING_UNKNOWN && segments->count < OVERDUE_AT)
			return false;
		if (standing == STANDING_LAPSED && removes_lapsed)
			unlinkat(dir->fd, name.text, 0);
		/* All who come at once try for the same name, so one of them gets it. */
		if (standing < STANDING_TAKEN && !*turn->name.text)
			turn->name = name;
	}
	return *turn->name.text;
}

bool reservation_look(const struct dir *dir, struct names *segments)
{
	return find_turn(&(struct lease){ 0 }, dir, segments, false);
}

bool reservation_find(struct lease *reservation, const struct dir *dir, struct names *segments)
{
	return find_turn(reservation, dir, segments, true);
}

int reservation_take(struct lease *reservation, const struct dir *dir, const struct names *segments, struct error *err)
{
	cleanup_close int fd = openat(dir->fd, reservation->name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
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

void reservation_yield(const struct lease *reservation, struct names *segments)
{
	for (int number = 0; number < MOST_TURNS; number++)
		if (strcmp(name_of(number).text, reservation->name.text) != 0)
			read_turn(reservation->dir, name_of(number).text, segments);
}
