#include "protocol/environment.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "miopen/lockfiles.h"
#include "util/cleanup.h"
#include "util/text.h"

/* Before the name of a variable that we replaced: the user's own value. */
#define KEPT_PREFIX "MIOPEN_CACHE_KEPT_"
/* Before the name of a mount list that the user had not set: what we copied into it from the other. */
#define COPIED_PREFIX "MIOPEN_CACHE_COPIED_"

enum {
	NAME_SIZE = 96,
	MOUNT_SIZE = 2 * PATH_MAX + 32
};

static const char *const forms[] = { "", "APPTAINERENV_", "SINGULARITYENV_" };
static const char *const mount_lists[] = { "APPTAINER_MOUNT", "SINGULARITY_MOUNT" };
/* Inside a container, Apptainer lists here all that it has mounted, for nested containers. */
static const char *const bind_lists[] = { "APPTAINER_BIND", "SINGULARITY_BIND" };
static const char *const cache_variables[] = { DB_VARIABLE, KERNELS_VARIABLE };
static const char *const exported[] = { DB_VARIABLE,	 KERNELS_VARIABLE,    "TMPDIR",
					SYSTEM_VARIABLE, OUR_SYSTEM_VARIABLE, RUN_VARIABLE };

struct name {
	char text[NAME_SIZE];
};

static const char *get_own(void *context, const char *name)
{
	(void)context;
	return getenv(name);
}

static void set_own(void *context, const char *name, const char *value)
{
	(void)context;
	if (value)
		setenv(name, value, 1);
	else
		unsetenv(name);
}

const struct environment environment_of_process = { get_own, set_own, NULL };

static struct name join(const char *prefix, const char *name)
{
	struct name joined;

	text_format(joined.text, sizeof joined.text, "%s%s", prefix, name);
	return joined;
}

static const char *get(const struct environment *environment, const char *name)
{
	return environment->get(environment->context, name);
}

static void set(const struct environment *environment, const char *name, const char *value)
{
	/* `value` may be the environment's own memory. */
	cleanup_free char *copy = value ? strdup(value) : NULL;

	if (copy || !value)
		environment->set(environment->context, name, copy);
}

/* A script may have removed one form of our variable and left the others. */
static const char *get_any_form(const struct environment *environment, const char *name)
{
	const char *value = NULL;

	for (size_t i = 0; i < COUNT_OF(forms) && (!value || !*value); i++)
		value = get(environment, join(forms[i], name).text);
	return value ? value : "";
}

const char *environment_users_own(const struct environment *environment)
{
	const char *run = get_any_form(environment, RUN_VARIABLE);

	for (size_t i = 0; i < COUNT_OF(cache_variables); i++) {
		for (size_t form = 0; form < COUNT_OF(forms); form++) {
			const char *value = get(environment, join(forms[form], cache_variables[i]).text);

			if (value && *value && !text_is_below(value, run))
				return cache_variables[i];
		}
	}
	return NULL;
}

static void format_mount(char line[MOUNT_SIZE], const char *directory)
{
	text_format(line, MOUNT_SIZE, "type=bind,src=%s,dst=%s", directory, directory);
}

static void remove_item(const struct environment *environment, const char *name, const char *separator,
			const char *ours)
{
	const char *value = get(environment, name);
	char *rest;

	if (!*ours || !value || !strstr(value, ours))
		return;

	cleanup_free char *items = strdup(value);
	cleanup_free char *left = calloc(1, strlen(value) + 1);
	if (!items || !left)
		return;
	for (char *item = strtok_r(items, separator, &rest); item; item = strtok_r(NULL, separator, &rest))
		if (strcmp(item, ours) != 0)
			text_append(left, strlen(value) + 1, "%s%s", *left ? separator : "", item);
	set(environment, name, *left ? left : NULL);
}

static void remove_mount(const struct environment *environment, const char *name, const char *directory)
{
	char ours[MOUNT_SIZE];

	format_mount(ours, directory);
	if (*directory)
		remove_item(environment, name, "\n", ours);
}

static void restore(const struct environment *environment, const char *name, bool ours)
{
	const struct name kept = join(KEPT_PREFIX, name);

	if (ours)
		set(environment, name, get(environment, kept.text));
	if (get(environment, kept.text))
		set(environment, kept.text, NULL);
}

void environment_withdraw(const struct environment *environment)
{
	char run[PATH_MAX], system[PATH_MAX];

	text_copy(run, sizeof run, get_any_form(environment, RUN_VARIABLE));
	text_copy(system, sizeof system, get_any_form(environment, OUR_SYSTEM_VARIABLE));
	if (!*run)
		return;

	for (size_t i = 0; i < COUNT_OF(exported); i++) {
		for (size_t form = 0; form < COUNT_OF(forms); form++) {
			const struct name name = join(forms[form], exported[i]);
			const char *value = get(environment, name.text);

			restore(environment, name.text,
				value && (text_is_below(value, run) || (*system && !strcmp(value, system))));
		}
	}
	for (size_t i = 0; i < COUNT_OF(bind_lists); i++) {
		remove_item(environment, bind_lists[i], ",", run);
		/* The system directory may be the user's own, and bound by them. */
		if (strstr(system, "/miopen-cache."))
			remove_item(environment, bind_lists[i], ",", system);
	}
	for (size_t i = 0; i < COUNT_OF(mount_lists); i++) {
		const struct name copied = join(COPIED_PREFIX, mount_lists[i]);

		remove_mount(environment, mount_lists[i], run);
		remove_mount(environment, mount_lists[i], system);

		const char *left = get(environment, mount_lists[i]), *copy = get(environment, copied.text);
		if (left && copy && !strcmp(left, copy))
			set(environment, mount_lists[i], NULL);
		if (copy)
			set(environment, copied.text, NULL);
	}
}

static void replace(const struct environment *environment, const char *variable, const char *value, bool keep)
{
	for (size_t form = 0; form < COUNT_OF(forms); form++) {
		const struct name name = join(forms[form], variable);
		const char *users = get(environment, name.text);

		if (users && keep)
			set(environment, join(KEPT_PREFIX, name.text).text, users);
		set(environment, name.text, value);
	}
}

/* Apptainer reads only one of the two lists and warns if they differ, so a missing one starts as a copy. */
static void add_mount(const struct environment *environment, const char *directory)
{
	char ours[MOUNT_SIZE];

	format_mount(ours, directory);
	for (size_t i = 0; i < COUNT_OF(mount_lists); i++) {
		if (get(environment, mount_lists[i]) || !get(environment, mount_lists[!i]))
			continue;
		set(environment, mount_lists[i], get(environment, mount_lists[!i]));
		set(environment, join(COPIED_PREFIX, mount_lists[i]).text, get(environment, mount_lists[i]));
	}
	for (size_t i = 0; i < COUNT_OF(mount_lists); i++) {
		const char *users = get(environment, mount_lists[i]);
		cleanup_free char *joined = NULL;

		if (users && *users && asprintf(&joined, "%s\n%s", users, ours) < 0)
			joined = NULL;
		else
			set(environment, mount_lists[i], joined ? joined : ours);
	}
}

/* MIOpen fails every call if another user has made its lock directory and closed it. */
static bool can_lock(const struct environment *environment)
{
	static const char *const names[] = { LOCKFILES_VARIABLES };
	const char *temporary = NULL;
	char locks[PATH_MAX];
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(names) && (!temporary || !*temporary); i++)
		temporary = get(environment, names[i]);
	text_format(locks, sizeof locks, "%s/" LOCKFILES_DIR, temporary && *temporary ? temporary : LOCKFILES_FALLBACK);
	return lstat(locks, &status) < 0 ||
	       (stat(locks, &status) == 0 && S_ISDIR(status.st_mode) && access(locks, W_OK | X_OK) == 0);
}

void environment_export(const struct environment *environment, char *ready, unsigned task)
{
	char *rest, path[PATH_MAX];
	const char *run = strtok_r(ready, "\n", &rest), *system = strtok_r(NULL, "\n", &rest);
	const bool staged = strtok_r(NULL, "\n", &rest) != NULL;

	if (!run)
		return;
	text_format(path, sizeof path, "%s/" CACHES_DIR "/%u", run, task);
	for (size_t i = 0; i < COUNT_OF(cache_variables); i++)
		replace(environment, cache_variables[i], path, true);
	replace(environment, RUN_VARIABLE, run, false);
	add_mount(environment, run);
	if (system) {
		replace(environment, SYSTEM_VARIABLE, system, true);
		replace(environment, OUR_SYSTEM_VARIABLE, system, false);
	}
	/* A mount whose source is missing is fatal to a container, so only our own copy gets one. */
	if (staged && !text_is_below(system, run))
		add_mount(environment, system);
	text_format(path, sizeof path, "%s/tmp", run);
	if (!can_lock(environment) && (mkdir(path, 0700) == 0 || errno == EEXIST))
		replace(environment, "TMPDIR", path, true);
}

void environment_redirect(const struct environment *environment, const char *cache)
{
	for (size_t i = 0; i < COUNT_OF(cache_variables); i++)
		replace(environment, cache_variables[i], cache, false);
}

void environment_say_overridden(const char *name)
{
	text_say("overriding your %s: tasks get their own " DB_VARIABLE " and " KERNELS_VARIABLE
		 ", so delete the lines that set them",
		 name);
}
