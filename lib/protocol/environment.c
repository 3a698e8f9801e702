#include "protocol/environment.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "util/cleanup.h"
#include "util/settings_text.h"
#include "util/text.h"

/* MIOpen reads it whenever it opens its kernels, and from ROCm 6.1 it fails with any value that is no boolean. The
 * shim hides it. */
#define TRIPWIRE_VARIABLE "MIOPEN_DEBUG_DISABLE_SQL_WAL"
#define TRIPWIRE_TEXT \
	"strict mode never runs cold: this program lacks the shim, and no library=PATH names a build that the store " \
	"has"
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
static const char *const exported[] = { DB_VARIABLE,	     KERNELS_VARIABLE, COMPILER_CACHE_VARIABLE,
					TRIPWIRE_VARIABLE,   SYSTEM_VARIABLE,  OUR_SYSTEM_VARIABLE,
					TASK_CACHE_VARIABLE, RUN_VARIABLE };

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

const struct environment environment_of_process = { .get = get_own, .set = set_own, .context = NULL };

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

/* For Apptainer, our path stands inside "${NAME:-PATH}". */
static bool is_ours(const char *value, const char *run)
{
	const char *found = *run ? strstr(value, run) : NULL;

	return found && strchr("/:", found[strlen(run)]);
}

const char *environment_users_own(const struct environment *environment)
{
	const char *run = get_any_form(environment, RUN_VARIABLE);

	for (size_t i = 0; i < COUNT_OF(cache_variables); i++) {
		for (size_t form = 0; form < COUNT_OF(forms); form++) {
			const char *value = get(environment, join(forms[form], cache_variables[i]).text);

			if (value && *value && !is_ours(value, run))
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

/* Whatever run directory it is of: an entry can outlive the variable that names that. */
static void remove_shims(const struct environment *environment, const char *name)
{
	const char *list = get(environment, name);
	cleanup_free char *left = list && strstr(list, "/miopen-cache.") ? calloc(1, strlen(list) + 1) : NULL;
	size_t size = 0;

	if (!left)
		return;
	for (size_t length; *list; list += length + (list[length] != '\0')) {
		length = strcspn(list, ": ");
		if (!memmem(list, length, "/miopen-cache.", strlen("/miopen-cache.")) ||
		    !memmem(list, length, "/shim.", strlen("/shim.")))
			size = (size_t)((char *)mempcpy(left + size, list, length + (list[length] != '\0')) - left);
		else if (size && !list[length])
			left[--size] = '\0';
	}
	set(environment, name, size ? left : NULL);
}

/* In the same form as the variable, so that it reaches a container just where that would have. */
static struct name kept_name(size_t form, const char *variable)
{
	return join(forms[form], join(KEPT_PREFIX, variable).text);
}

static void restore(const struct environment *environment, size_t form, const char *variable, bool ours)
{
	const struct name kept = kept_name(form, variable);

	if (ours)
		set(environment, join(forms[form], variable).text, get(environment, kept.text));
	if (get(environment, kept.text))
		set(environment, kept.text, NULL);
}

void environment_withdraw(const struct environment *environment)
{
	char run[PATH_MAX], system[PATH_MAX];

	text_copy(run, sizeof run, get_any_form(environment, RUN_VARIABLE));
	text_copy(system, sizeof system, get_any_form(environment, OUR_SYSTEM_VARIABLE));
	for (size_t form = 0; form < COUNT_OF(forms); form++)
		remove_shims(environment, join(forms[form], PRELOAD_VARIABLE).text);
	if (get(environment, HOST_PRELOAD_VARIABLE))
		set(environment, HOST_PRELOAD_VARIABLE, NULL);
	if (!*run)
		return;

	set(environment, STEP_OPTIONS_VARIABLE, NULL);
	for (size_t i = 0; i < COUNT_OF(exported); i++) {
		for (size_t form = 0; form < COUNT_OF(forms); form++) {
			const char *value = get(environment, join(forms[form], exported[i]).text);

			restore(environment, form, exported[i],
				value && (is_ours(value, run) || (*system && !strcmp(value, system))));
		}
	}
	for (size_t i = 0; i < COUNT_OF(bind_lists); i++) {
		remove_item(environment, bind_lists[i], ",", run);
		remove_item(environment, bind_lists[i], ",", APPTAINER_SCRIPT_INSIDE);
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
			set(environment, kept_name(form, variable).text, users);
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

static void add_preload(const struct environment *environment, const char *name, const char *users, const char *shim,
			const char *after)
{
	cleanup_free char *list = NULL;

	if (users && strstr(users, shim))
		set(environment, name, users);
	else if (asprintf(&list, "%s%s%s%s", users ? users : "", users && *users ? ":" : "", shim, after) < 0)
		list = NULL;
	else
		set(environment, name, list);
}

void environment_preload(const struct environment *environment, const char *shim)
{
	const char *hosts = get(environment, PRELOAD_VARIABLE);

	if (hosts && !strstr(hosts, shim))
		set(environment, HOST_PRELOAD_VARIABLE, hosts);
	add_preload(environment, PRELOAD_VARIABLE, get(environment, PRELOAD_VARIABLE), shim, "");
	/* Apptainer warns if its two forms differ, so a missing one follows the other. */
	for (size_t form = 1; form < COUNT_OF(forms); form++) {
		const struct name name = join(forms[form], PRELOAD_VARIABLE);
		const char *users = get(environment, name.text);

		if (!users)
			users = get(environment, join(forms[COUNT_OF(forms) - form], PRELOAD_VARIABLE).text);
		add_preload(environment, name.text, users, shim, users ? "" : IMAGE_PRELOAD);
	}
}

/* With the shim, an image's own value stays, so that its tunings can be served. */
static void point_at(const struct environment *environment, const char *cache, bool keep, bool with_shim)
{
	char value[PATH_MAX + NAME_SIZE];

	for (size_t i = 0; i < COUNT_OF(cache_variables); i++) {
		replace(environment, cache_variables[i], cache, keep);
		text_format(value, sizeof value, "${%s:-%s}", cache_variables[i], cache);
		/* The user's own form of the variable would have replaced the image's too. */
		const bool yields = with_shim && !get(environment, kept_name(1, cache_variables[i]).text) &&
				    !get(environment, kept_name(2, cache_variables[i]).text);

		for (size_t form = 1; yields && form < COUNT_OF(forms); form++)
			set(environment, join(forms[form], cache_variables[i]).text, value);
	}
}

void environment_export(const struct environment *environment, const struct offer *offer, unsigned task)
{
	char path[PATH_MAX];

	text_format(path, sizeof path, "%s/" CACHES_DIR "/%u", offer->run, task);
	/* Under the site's default, the shim and the agent decide about the user's own paths. */
	if (!offer->by_default || !environment_users_own(environment))
		point_at(environment, path, true, offer->shim);
	replace(environment, RUN_VARIABLE, offer->run, false);
	set(environment, STEP_OPTIONS_VARIABLE, get(environment, OPTIONS_VARIABLE));
	add_mount(environment, offer->run);
	if (offer->shim)
		environment_preload(environment, offer->shim);
	if (offer->system) {
		replace(environment, SYSTEM_VARIABLE, offer->system, true);
		replace(environment, OUR_SYSTEM_VARIABLE, offer->system, false);
	}
	/* A mount whose source is missing is fatal to a container, so only our own copy gets one. */
	if (offer->system_is_staged && !text_is_below(offer->system, offer->run))
		add_mount(environment, offer->system);
	/* Under the default, other users of that compiler keep their cache, and the shim moves it for MIOpen's. */
	text_format(path, sizeof path, "%s/" COMPILER_CACHE_DIR, offer->run);
	if (!offer->by_default && !*get_any_form(environment, COMPILER_CACHE_VARIABLE))
		replace(environment, COMPILER_CACHE_VARIABLE, path, false);
	if (offer->is_strict && !offer->warms_caches)
		environment_need_shim(environment, offer->run);
}

void environment_need_shim(const struct environment *environment, const char *run)
{
	char text[PATH_MAX + sizeof TRIPWIRE_TEXT];

	text_format(text, sizeof text, "%s: " TRIPWIRE_TEXT, run);
	replace(environment, TRIPWIRE_VARIABLE, text, true);
	/* This stops older releases too, unless the script names another directory. */
	text_format(text, sizeof text, "%s/" CLOSED_DIR, run);
	if (is_ours(get_any_form(environment, KERNELS_VARIABLE), run))
		replace(environment, KERNELS_VARIABLE, text, false);
}

void environment_redirect(const struct environment *environment, const char *cache)
{
	const char *preload = get(environment, PRELOAD_VARIABLE);
	char run[PATH_MAX];

	text_copy(run, sizeof run, get_any_form(environment, RUN_VARIABLE));
	const bool with_shim = preload && is_ours(preload, run);

	for (size_t i = 0; i < COUNT_OF(cache_variables); i++) {
		const char *value = get(environment, cache_variables[i]);

		if (value && *value && !is_ours(value, run))
			set(environment, join(KEPT_PREFIX, cache_variables[i]).text, value);
	}
	point_at(environment, cache, false, with_shim);
}

void offer_format(const struct offer *offer, char *text, size_t size)
{
	text_format(text, size, "%d%d%d%d\n%s\n%s\n%s", offer->system_is_staged, offer->warms_caches, offer->is_strict,
		    offer->by_default, offer->run, offer->shim ? offer->shim : "", offer->system ? offer->system : "");
}

struct offer offer_parse(char *text)
{
	char flags[5] = "";

	text_copy(flags, sizeof flags, strsep(&text, "\n"));
	const char *run = strsep(&text, "\n"), *shim = strsep(&text, "\n"), *system = text && *text ? text : NULL;

	return (struct offer){ .run = run ? run : "",
			       .shim = shim && *shim ? shim : NULL,
			       .system = system,
			       .system_is_staged = system && flags[0] == '1',
			       .warms_caches = flags[1] == '1',
			       .is_strict = flags[2] == '1',
			       .by_default = flags[3] == '1' };
}
