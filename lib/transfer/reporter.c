#include "transfer/reporter.h"

#include "node/child.h"
#include "store/meta.h"
#include "transfer/sources.h"
#include "util/text.h"

#include <time.h>

#define REPORTERS_DIR "voices"

enum {
	/* A step's nodes end within minutes of each other. */
	KEPT_SECONDS = 3600,
	MOST_EXAMINED = 16
};

/* Each step adds one file and may remove several, so they stay few. */
static void remove_old(const struct dir *dir)
{
	cleanup(names_free) struct names names = dir_names(dir);
	struct stat status;
	for (size_t i = 0; i < names.count && i < MOST_EXAMINED; i++)
		if (fstatat(dir->fd, names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    status.st_mtime < time(NULL) - KEPT_SECONDS)
			unlinkat(dir->fd, names.items[i], 0);
}

static int take(const void *argument, void *result, struct error *err)
{
	const struct step *step = argument;
	cleanup_store struct store store = STORE_CLOSED;
	cleanup_dir struct dir dir = DIR_CLOSED;
	char name[NAME_MAX + 1];

	(void)result;
	if (store_locate(&store, step->settings.store, &step->context, err) < 0 ||
	    meta_open(&store, REPORTERS_DIR, true, &dir, err) < 0)
		return -1;
	text_format(name, sizeof name, "%s.%s", step->job, step->name);
	cleanup_close int fd = openat(dir.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_at(err, errno, "cannot create", &dir, name);
	store_give_rights(&store, fd, &dir, err);
	remove_old(&dir);
	return 0;
}

bool reporter_volunteer(const struct step *step, int64_t deadline)
{
	cleanup(child_release) struct child child;
	struct error err;

	child_start(&child, &(struct child_work){ .run = take,
						  .argument = step,
						  .deadline = deadline,
						  .storage = sources_storage(step, false).text,
						  .ends_with_parent = true });
	return child_wait(&child, &err) == 0;
}
