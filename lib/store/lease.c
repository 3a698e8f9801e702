#include "store/lease.h"

#include <time.h>

#include "util/clock.h"
#include "util/text.h"

#define AGAIN ".miopen-cache-again.tmp"

enum {
	LAPSE_SECONDS = 60,
	RENEWAL_MS = 10000,
	/* The file of one who died is passed over: if a crowd replaced it, each could remove another's. */
	MOST_FILES = 8,
};

static struct short_text name_of(int number)
{
	struct short_text name;

	text_format(name.text, sizeof name.text, ".miopen-cache-duty%d.tmp", number);
	return name;
}

static bool create(const struct dir *dir, const char *name)
{
	cleanup_close int fd = openat(dir->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd >= 0;
}

bool lease_has_lapsed(const struct stat *file)
{
	return file->st_mtime <= time(NULL) - LAPSE_SECONDS || file->st_mtime >= time(NULL) + LAPSE_SECONDS;
}

bool lease_take(struct lease *lease, const struct dir *dir)
{
	struct stat status;
	int number = 0;

	*lease = (struct lease){ 0 };
	for (; number < MOST_FILES && fstatat(dir->fd, name_of(number).text, &status, AT_SYMLINK_NOFOLLOW) == 0;
	     number++)
		if (!lease_has_lapsed(&status))
			return false;
	if (number == MOST_FILES)
		unlinkat(dir->fd, name_of(--number).text, 0);
	if (!create(dir, name_of(number).text))
		return false;
	unlinkat(dir->fd, AGAIN, 0);
	*lease = (struct lease){ .dir = dir, .name = name_of(number), .lapsed = number, .renewed = clock_ms() };
	return true;
}

void lease_renew(struct lease *lease)
{
	if (!lease->dir || clock_ms() < lease->renewed + RENEWAL_MS)
		return;
	utimensat(lease->dir->fd, lease->name.text, NULL, AT_SYMLINK_NOFOLLOW);
	lease->renewed = clock_ms();
}

void lease_end(struct lease *lease)
{
	if (!lease->dir)
		return;
	unlinkat(lease->dir->fd, lease->name.text, 0);
	while (lease->lapsed)
		unlinkat(lease->dir->fd, name_of(--lease->lapsed).text, 0);
	lease->dir = NULL;
}

void lease_ask_again(const struct dir *dir)
{
	create(dir, AGAIN);
}

bool lease_take_request(const struct dir *dir)
{
	return unlinkat(dir->fd, AGAIN, 0) == 0;
}
