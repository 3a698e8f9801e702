#include "launch.h"

#include <fcntl.h>
#include <stdarg.h>

#include "protocol/control.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/text.h"

struct arguments {
	char *words[KEY_COUNT + 20];
	size_t count;
	bool failed;
};

__attribute__((format(printf, 2, 3))) static void add(struct arguments *arguments, const char *format, ...)
{
	char *word;
	va_list values;

	va_start(values, format);
	if (arguments->count + 1 < COUNT_OF(arguments->words) && vasprintf(&word, format, values) >= 0)
		arguments->words[arguments->count++] = word;
	else
		arguments->failed = true;
	va_end(values);
}

static void free_arguments(struct arguments *arguments)
{
	while (arguments->count)
		free(arguments->words[--arguments->count]);
}

static void add_groups(struct arguments *arguments, const struct job_user *user)
{
	const size_t size = 12 * (size_t)(user->group_count + 1);
	cleanup_free char *list = user->groups ? malloc(size) : NULL;

	if (!list)
		return;
	text_format(list, size, "%u", user->gid);
	for (int i = 0; i < user->group_count; i++)
		text_append(list, size, ",%u", user->groups[i]);
	add(arguments, "groups=%s", list);
}

static void describe(struct arguments *arguments, const struct launch *launch, const char *role)
{
	char value[PATH_MAX];

	add(arguments, "miopen-cache");
	add(arguments, "helper");
	add(arguments, "%s", role);
	add(arguments, "job=%u", launch->job);
	add(arguments, "step=%s", launch->step);
	add(arguments, "node=%u", launch->node);
	add(arguments, "nodes=%u", launch->nodes);
	add(arguments, "array_jobs=%u", launch->array_jobs);
	add(arguments, "tasks=%u", launch->tasks);
	add(arguments, "by_default=%d", launch->by_default);
	add(arguments, "uid=%u", launch->user.uid);
	add(arguments, "gid=%u", launch->user.gid);
	add_groups(arguments, &launch->user);
	add(arguments, "account=%s", launch->account);
	add(arguments, "partition=%s", launch->partition);
	add(arguments, "directory=%s", launch->directory);
	add(arguments, "own_records=%s", launch->own_records);
	for (enum key key = 0; key < KEY_HELPER; key++) {
		settings_format(&launch->settings, key, value);
		/* The helper must know a built-in default from a setting: a store remembers only the latter. */
		add(arguments, "%s=%s", settings_key_name(key),
		    key == KEY_MAX_STORE && launch->settings.source[key] == FROM_DEFAULT ? "" : value);
	}
}

/* slurmstepd has threads, so only async-signal-safe calls may follow its fork. */
__attribute__((noreturn)) static void become_helper(const char *path, char **argv, int control_fd, int mounts_fd)
{
	static char *const environment[] = { NULL };
	const int keep[] = { CONTROL_FD, mounts_fd < 0 ? -1 : MOUNTS_FD };

	control_fd = fcntl(control_fd, F_DUPFD, MOUNTS_FD + 1);
	mounts_fd = fcntl(mounts_fd, F_DUPFD, MOUNTS_FD + 1);
	process_silence();
	if (dup2(control_fd, CONTROL_FD) < 0 || (mounts_fd >= 0 && dup2(mounts_fd, MOUNTS_FD) < 0) || chdir("/") < 0)
		_exit(1);
	process_close_others(keep, COUNT_OF(keep));
	process_reset_signals();
	execve(path, argv, environment);
	_exit(1);
}

int launch_helper(const struct launch *launch, const char *role, int mounts_fd, struct error *err)
{
	const char *path = launch->settings.helper;
	cleanup(free_arguments) struct arguments arguments = { .count = 0 };
	int pair[2];

	if (site_check_file("helper", path, &launch->user, err) < 0)
		return -1;
	describe(&arguments, launch, role);
	if (arguments.failed || access(path, X_OK) < 0 || control_open(pair) < 0)
		return error_errno(err, errno, "cannot start the helper %s", path);

	const enum detach_side side = process_detach();
	if (side == DETACH_GRANDCHILD)
		become_helper(path, arguments.words, pair[1], mounts_fd);
	close_fd(&pair[1]);
	if (side == DETACH_CALLER)
		return pair[0];
	close_fd(&pair[0]);
	return error_errno(err, errno, "cannot start the helper %s", path);
}

int64_t launch_deadline(const struct launch *launch)
{
	return clock_ms() + (int64_t)launch->settings.deadline * 1000 + CONTROL_GRACE_MS;
}
