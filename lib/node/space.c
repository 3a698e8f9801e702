#include "node/space.h"

#include <fts.h>
#include <sys/statvfs.h>

#include "util/number.h"
#include "util/text.h"

/* In work/, before an owner's name: a file without content, whose size is what that owner is about to write. */
#define BOOKING_PREFIX "booked."
/* Likewise, what the step has taken without measuring. */
#define UNMEASURED_FILE "unmeasured"

enum {
	/* A disk is low with less than a quarter free, unless that is more than this. */
	LOW_BYTES = 64 << 20,
	LEAST_PIECE_BYTES = 256 << 10,
	MOST_BOOKED_BYTES = 16 << 20,
	/* So many jobs can reserve a piece each at the same moment without passing the limit. */
	PIECES = 32,
	/* This part of the limit counts as a step's small files, so that a small cache needs no walk of the job's. */
	UNMEASURED_PARTS = 1024,
};

struct disk {
	uint64_t free, low;
};

static struct disk disk_of(const struct rundir *run)
{
	struct statvfs status;

	/* Such as a tmpfs without a size. */
	if (fstatvfs(run->local.fd, &status) < 0 || !status.f_blocks)
		return (struct disk){ .free = INT64_MAX };
	return (struct disk){ .free = (uint64_t)status.f_bavail * status.f_frsize,
			      .low = least((uint64_t)status.f_blocks * status.f_frsize / 4, LOW_BYTES) };
}

uint64_t space_headroom(const struct rundir *run)
{
	const struct disk disk = disk_of(run);

	return left_of(disk.free, disk.low);
}

/* Copying stops short of low, or the programs' first writes would have it all given back. */
static uint64_t room_on(struct disk disk)
{
	return left_of(disk.free, disk.low + disk.low / 2);
}

static uint64_t size_of_tree(char *path)
{
	FTS *walk = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	uint64_t bytes = 0;

	if (!walk)
		return 0;
	for (FTSENT *entry; (entry = fts_read(walk));) {
		const struct stat *status = entry->fts_statp;

		/* Anybody can make a name in `local`; and a process's SYSTEM_DIR has only links, but many. */
		if (entry->fts_info == FTS_D && (status->st_uid != getuid() || !strcmp(entry->fts_name, SYSTEM_DIR)))
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_D)
			bytes += (uint64_t)status->st_blocks * 512;
		else if (entry->fts_info == FTS_F && status->st_uid == getuid() && status->st_nlink)
			bytes += (uint64_t)status->st_blocks * 512 / status->st_nlink;
	}
	fts_close(walk);
	return bytes;
}

static uint64_t booked_in(const struct dir *local, const char *run_name)
{
	cleanup_dir struct dir run = DIR_CLOSED, work = DIR_CLOSED;
	struct stat status;
	struct error err;
	uint64_t bytes = 0;

	if (dir_open_at(&run, local, run_name, &err) < 0 || dir_open_at(&work, &run, "work", &err) < 0)
		return 0;
	cleanup(names_free) struct names names = dir_names(&work);

	array_for_each(name, &names)
		if (text_starts_with(*name, BOOKING_PREFIX) &&
		    fstatat(work.fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid == getuid())
			bytes += least((uint64_t)status.st_size, 1ull << 50);
	return bytes;
}

/* Bookings are read before files, so that bytes on their way from one to the other count twice and not never. */
static uint64_t held_by_job(const struct space *space)
{
	const struct rundir_prefix prefix = rundir_prefix(space->step->job, NULL);
	const struct dir *local = &space->run->local;
	cleanup(names_free) struct names names = { 0 };
	char path[PATH_MAX];
	struct error err;
	uint64_t bytes = 0;

	dir_list(local, &names, &err);
	array_for_each(name, &names)
		if (text_starts_with(*name, prefix.text))
			bytes += booked_in(local, *name);
	array_for_each(name, &names)
		if (text_starts_with(*name, prefix.text) && text_format(path, sizeof path, "%s/%s", local->path, *name))
			bytes += size_of_tree(path);
	return bytes;
}

/* Returns what the job's other steps now see. */
static uint64_t write_booking(const struct space *space, uint64_t bytes)
{
	char name[NAME_MAX];

	text_format(name, sizeof name, BOOKING_PREFIX "%s", space->owner);
	if (!bytes) {
		unlinkat(space->run->work.fd, name, 0);
		return 0;
	}
	cleanup_close int fd = fs_open_regular(space->run->work.fd, name, O_WRONLY | O_CREAT);

	return fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 ? bytes : 0;
}

/* The booking comes before the measuring: of two steps that book at once, at least one sees the other. */
static void book(struct space *space, uint64_t bytes)
{
	const uint64_t shown = write_booking(space, bytes);
	const uint64_t held = left_of(held_by_job(space), shown);
	const uint64_t limit = least(space->step->settings.max_stage, (disk_of(space->run).free + held) / 2);
	/* The rest is for small files, which nobody takes room for. */
	const uint64_t cap = limit - limit / 16;

	/* It never grows, as some of what was taken may not have been written yet. */
	space->room = least(left_of(cap, held), space->is_measured ? space->room : UINT64_MAX);
	space->is_measured = true;
	space->booked = least(shown, space->room);
}

void space_end(struct space *space)
{
	if (space->is_measured)
		write_booking(space, 0);
}

static uint64_t taken_unmeasured(const struct rundir *run)
{
	struct stat status;

	return fstatat(run->work.fd, UNMEASURED_FILE, &status, AT_SYMLINK_NOFOLLOW) < 0 ? 0 : (uint64_t)status.st_size;
}

static uint64_t unmeasured_room(const struct space *space)
{
	if (space->is_measured)
		return 0;

	const uint64_t limit = least(space->step->settings.max_stage, room_on(disk_of(space->run)) / 2);
	return left_of(limit / UNMEASURED_PARTS, taken_unmeasured(space->run));
}

static bool take_unmeasured(const struct space *space, uint64_t bytes)
{
	cleanup_close int fd = !bytes || bytes > unmeasured_room(space)
				       ? -1
				       : fs_open_regular(space->run->work.fd, UNMEASURED_FILE, O_WRONLY | O_CREAT);

	return fd >= 0 && ftruncate(fd, (off_t)(taken_unmeasured(space->run) + bytes)) == 0;
}

uint64_t space_room(struct space *space, uint64_t wanted)
{
	const uint64_t unmeasured = unmeasured_room(space);

	if (wanted <= unmeasured && !space->is_measured)
		return unmeasured;
	if (!space->is_measured)
		book(space, 0);
	return least(space->room, room_on(disk_of(space->run)));
}

bool space_take(struct space *space, uint64_t bytes)
{
	if (take_unmeasured(space, bytes)) {
		space->taken += bytes;
		return true;
	}
	if (bytes > room_on(disk_of(space->run)) || (space->is_measured && bytes > space->room))
		return false;
	if (bytes > space->booked)
		book(space, bytes + least(space->room / 8, MOST_BOOKED_BYTES));
	if (bytes > space->booked)
		return false;
	space->booked -= bytes;
	space->room -= bytes;
	space->taken += bytes;
	return true;
}

uint64_t space_reserve(struct space *space, int fd, uint64_t bytes)
{
	uint64_t reserved = 0;

	while (reserved < bytes) {
		const uint64_t room = space_room(space, bytes - reserved);
		const uint64_t piece = least(least(bytes - reserved, room), room / PIECES + LEAST_PIECE_BYTES);

		/* Where the file system cannot allocate ahead, the writer's own looks at the disk must do. */
		if (!piece || !space_take(space, piece) ||
		    (fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)reserved, (off_t)piece) < 0 && errno != EOPNOTSUPP))
			break;
		reserved += piece;
	}
	return reserved;
}

struct space_limits space_limits(const struct step *step)
{
	struct space_limits limits;

	text_format(limits.text, sizeof limits.text, "within max_stage (%s) and half of the free space",
		    text_size(step->settings.max_stage).text);
	return limits;
}
