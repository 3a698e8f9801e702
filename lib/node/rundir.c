#include "node/rundir.h"

#include <sys/file.h>
#include <sys/statvfs.h>

#include "util/text.h"

/* MIOpen fails when it cannot write its cache, so a job is better off without ours than on a full disk. */
enum {
	LEAST_FREE_BYTES = 4 << 20
};

struct rundir_prefix rundir_prefix(const char *job, const char *step_name)
{
	struct rundir_prefix prefix;

	text_format(prefix.text, sizeof prefix.text, "miopen-cache.%u.", getuid());
	if (job)
		text_append(prefix.text, sizeof prefix.text, "%s.", job);
	if (job && step_name)
		text_append(prefix.text, sizeof prefix.text, "%s.", step_name);
	return prefix;
}

int rundir_append(const struct rundir *run, const char *name, const void *data, size_t size)
{
	cleanup_close int fd = fs_open_regular(run->work.fd, name, O_WRONLY | O_CREAT | O_APPEND);

	return fd >= 0 && write(fd, data, size) == (ssize_t)size ? 0 : -1;
}

int rundir_lock(const struct rundir *run, const char *name)
{
	cleanup_close int fd = fs_open_regular(run->work.fd, name, O_RDONLY | O_CREAT);

	return fd >= 0 && flock(fd, LOCK_EX) == 0 ? take_fd(&fd) : -1;
}

int rundir_open_own(struct dir *dir, const struct dir *local, const char *name, struct error *err)
{
	struct stat status;

	if (dir_open_at(dir, local, name, err) < 0)
		return -1;
	if (fstat(dir->fd, &status) == 0 && status.st_uid == getuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)))
		return 0;
	dir_close(dir);
	return error_set(err, EPERM, "%s is not the user's alone", dir->path);
}

void rundir_remove_if_own(const struct dir *local, const char *name)
{
	struct stat status;

	if (fstatat(local->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid == getuid())
		fs_remove_tree(local->fd, name);
}

void rundir_close(struct rundir *run)
{
	dir_close(&run->local);
	dir_close(&run->top);
	dir_close(&run->work);
	dir_close(&run->outbox);
	close_fd(&run->lock_fd);
}

static int open_and_lock(struct rundir *run, const struct dir *local, const char *name, struct error *err)
{
	struct stat status;

	*run = RUNDIR_CLOSED;
	text_copy(run->name, sizeof run->name, name);
	run->local = *local;
	run->local.fd = fcntl(local->fd, F_DUPFD_CLOEXEC, 0);
	if (rundir_open_own(&run->top, local, name, err) < 0)
		return -1;
	run->lock_fd = openat(run->top.fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (run->lock_fd < 0 || flock(run->lock_fd, LOCK_EX | LOCK_NB) < 0 || fstat(run->lock_fd, &status) < 0)
		return error_at(err, errno, "cannot lock", &run->top, NULL);
	return status.st_nlink ? 0 : error_at(err, ENOENT, "cannot lock", &run->top, NULL);
}

int rundir_adopt(struct rundir *run, const struct dir *local, const char *name, struct error *err)
{
	if (open_and_lock(run, local, name, err) < 0)
		return -1;
	/* Whatever the user has put in their place, the directory must still be removable. */
	dir_make_at(&run->work, &run->top, "work", err);
	dir_make_at(&run->outbox, &run->top, "outbox", err);
	return 0;
}

/* What the templates need, and root does not supply when it starts a recovery. */
static char *context_field(struct template_context *context, const char *name, size_t *size)
{
	const struct {
		const char *name;
		char *field;
		size_t size;
	} fields[] = {
		{ "%a", context->account, sizeof context->account },
		{ "%p", context->partition, sizeof context->partition },
		{ "%g", context->group, sizeof context->group },
		{ "%j", context->job, sizeof context->job },
		{ "%h", context->home, sizeof context->home },
		{ "%.", context->directory, sizeof context->directory },
	};

	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		if (!strcmp(name, fields[i].name)) {
			*size = fields[i].size;
			return fields[i].field;
		}
	}
	return NULL;
}

static int add_setting(struct buffer *content, const char *name, const char *value)
{
	return buffer_join(content, bytes_of(name), bytes_of("="), bytes_of(value), BYTES_NUL);
}

static int write_settings(const struct rundir *run, const struct step *step, struct error *err)
{
	static const char *const context_names[] = { "%a", "%p", "%g", "%j", "%h", "%." };
	static const enum key keys[] = { KEY_MODE, KEY_STORE, KEY_NAME, KEY_SEED };
	cleanup(buffer_free) struct buffer content = { 0 };
	struct template_context context = step->context;
	char value[PATH_MAX];
	size_t size;
	int result = 0;

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		settings_format(&step->settings, keys[i], value);
		result |= add_setting(&content, settings_key_name(keys[i]), value);
	}
	for (size_t i = 0; i < COUNT_OF(context_names); i++)
		result |= add_setting(&content, context_names[i], context_field(&context, context_names[i], &size));
	if (result < 0)
		return error_at(err, ENOMEM, "cannot write", &run->top, RUNDIR_SETTINGS);
	return fs_replace(&run->top, RUNDIR_SETTINGS, content.data, content.size, err);
}

int rundir_read_settings(const struct rundir *run, struct step *step, struct error *err)
{
	cleanup(buffer_free) struct buffer content = { 0 };

	if (fs_read_file(run->top.fd, RUNDIR_SETTINGS, 64 << 10, &content) < 0)
		return error_at(err, errno, "cannot read", &run->top, RUNDIR_SETTINGS);
	step->settings.mode = MODE_OFF;
	for (size_t at = 0; at < content.size;) {
		char *name = (char *)content.data + at, *value = strchr(name, '='), *field;
		enum key key;
		size_t size;

		at += strlen(name) + 1;
		if (!value)
			continue;
		*value++ = '\0';
		if ((field = context_field(&step->context, name, &size)))
			text_copy(field, size, value);
		else if (settings_find_key(name, KEY_FIRST_SITE, &key, err) == 0 &&
			 settings_set(&step->settings, key, value, FROM_OPTION, NULL, err) < 0)
			return -1;
	}
	return 0;
}

static int create_in(struct rundir *run, const struct dir *local, const struct step *step, struct error *err)
{
	cleanup_dir struct dir caches = DIR_CLOSED, processes = DIR_CLOSED;
	char name[NAME_MAX + 1];
	struct statvfs space;

	if (fstatvfs(local->fd, &space) == 0 && space.f_blocks &&
	    (uint64_t)space.f_bavail * space.f_frsize < LEAST_FREE_BYTES)
		return error_set(err, ENOSPC, "cannot use %s: it has less than %s free", local->path,
				 text_size(LEAST_FREE_BYTES).text);
	/* MIOpen rewrites a '~', and the others cannot stand in a container's mount list. */
	if (strpbrk(local->path, "~,\"\n"))
		return error_set(err, EINVAL, "cannot use %s: its path has a '~', ',', '\"' or newline", local->path);
	text_format(name, sizeof name, "%s%.16s", rundir_prefix(step->job, step->name).text, fs_random_name().text);
	if (mkdirat(local->fd, name, 0700) < 0)
		return error_at(err, errno, "cannot create a directory in", local, NULL);
	if (open_and_lock(run, local, name, err) == 0 && dir_make_at(&run->work, &run->top, "work", err) == 0 &&
	    dir_make_at(&run->outbox, &run->top, "outbox", err) == 0 &&
	    dir_make_at(&caches, &run->top, CACHES_DIR, err) == 0 &&
	    dir_make_at(&processes, &run->top, PROCESSES_DIR, err) == 0 && write_settings(run, step, err) == 0)
		return 0;
	fs_remove_tree(local->fd, name);
	rundir_close(run);
	return -1;
}

int rundir_create(struct rundir *run, const struct step *step, struct error *err)
{
	char template[PATH_MAX], path[PATH_MAX];

	*run = RUNDIR_CLOSED;
	error_set(err, ENOENT, "the key local names no directory");
	for (const char *list = step->settings.local; template_next(&list, template);) {
		cleanup_dir struct dir local = DIR_CLOSED;

		if (template_expand(template, &step->context, path, err) < 0 || dir_open(&local, path, err) < 0)
			continue;
		/* Another step's recovery may take a new directory for an orphan before it is locked. */
		for (int tries = 0; tries < 5; tries++) {
			if (create_in(run, &local, step, err) == 0)
				return 0;
			if (err->code != EWOULDBLOCK && err->code != ENOENT)
				break;
		}
	}
	return -1;
}
