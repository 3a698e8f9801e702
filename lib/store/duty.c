#include "store/duty.h"

#include <time.h>

#include "util/clock.h"
#include "util/text.h"

#define AGAIN ".miopen-cache-again.tmp"

enum {
	LAPSE_SECONDS = 60,
	RENEWAL_MS = 10000,
	/* The file of one who died is passed over: if a crowd replaced it, each could take the other's place. */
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

bool duty_take(struct duty *duty, const struct dir *dir)
{
	struct stat status;
	int number = 0;

	*duty = (struct duty){ 0 };
	for (; number < MOST_FILES && fstatat(dir->fd, name_of(number).text, &status, AT_SYMLINK_NOFOLLOW) == 0;
	     number++)
		if (status.st_mtime > time(NULL) - LAPSE_SECONDS && status.st_mtime < time(NULL) + LAPSE_SECONDS)
			return false;
	if (number == MOST_FILES)
		unlinkat(dir->fd, name_of(--number).text, 0);
	if (!create(dir, name_of(number).text))
		return false;
	unlinkat(dir->fd, AGAIN, 0);
	*duty = (struct duty){ .dir = dir, .number = number, .renewed = clock_ms() };
	return true;
}

void duty_renew(struct duty *duty)
{
	if (!duty->dir || clock_ms() < duty->renewed + RENEWAL_MS)
		return;
	utimensat(duty->dir->fd, name_of(duty->number).text, NULL, AT_SYMLINK_NOFOLLOW);
	duty->renewed = clock_ms();
}

void duty_end(struct duty *duty)
{
	for (int number = duty->number; duty->dir && number >= 0; number--)
		unlinkat(duty->dir->fd, name_of(number).text, 0);
	duty->dir = NULL;
}

void duty_ask_again(const struct dir *dir)
{
	create(dir, AGAIN);
}

bool duty_take_request(const struct dir *dir)
{
	return unlinkat(dir->fd, AGAIN, 0) == 0;
}
