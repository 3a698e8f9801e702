/* A step's variables already serve a plain `apptainer exec`. Here they are mended where a script has assigned one of
 * them, or where an option would set ours against the user's or the image's. */
#include "apptainer.h"

#include "base.h"
#include "exec.h"
#include "files.h"
#include "next.h"

#include <stdlib.h>

enum {
	FORMS = 2,
	NAME_SIZE = 96
};

static const char *const options[FORMS] = { "APPTAINER_", "SINGULARITY_" };
static const char *const forms[FORMS] = { "APPTAINERENV_", "SINGULARITYENV_" };

static bool has_changed;

static const char *get(const char *prefix, const char *name)
{
	char full[NAME_SIZE];

	return value_in(environ, JOIN(full, prefix, name));
}

/* A null value unsets it. */
static void set(const char *prefix, const char *name, const char *value)
{
	const char *old = get(prefix, name);
	char full[NAME_SIZE];

	JOIN(full, prefix, name);
	if (value && !(old && equal(old, value)))
		has_changed |= !((__typeof__(setenv) *)next_functions()->setenv)(full, value, 1);
	else if (!value && old)
		has_changed |= !((__typeof__(unsetenv) *)next_find("unsetenv"))(full);
}

static bool is_runtime(const char *path)
{
	return equal(base_name(path), "apptainer") || equal(base_name(path), "singularity");
}

/* Copies the words before the contained program, and returns whether they start one. After the action, the image is
 * no later than the first word that can be no option's value. */
static bool take_own_words(char **own, char **arguments)
{
	static const char *const actions[] = { "exec", "run", "shell", "start", "test" };
	bool has_action = false, has_image = false;

	for (*own++ = *arguments++; *arguments && !has_image; *own++ = *arguments++) {
		has_image = has_action && **arguments != '-' && *arguments[-1] != '-';
		for (size_t i = 0; i < COUNT_OF(actions); i++)
			has_action |= equal(*arguments, actions[i]);
	}
	*own = NULL;
	return has_action;
}

static bool has_option(char **arguments, const char *option, const char *variable)
{
	while (*arguments && !equal(*arguments, option) &&
	       !(after(*arguments, option) && *after(*arguments, option) == '='))
		arguments++;
	return *arguments || get(options[0], variable) || get(options[1], variable);
}

static bool option_sets(char **arguments, const char *name)
{
	char start[NAME_SIZE];

	for (JOIN(start, name, "="); arguments[1]; arguments++)
		if ((equal(arguments[0], "--env") || after(arguments[1], "--env=")) && contains(arguments[1], start))
			return true;
	return false;
}

/* Short options may stand together, up to one that takes a value. */
static bool is_writable(char **arguments)
{
	for (char **word = arguments; *word; word++)
		for (const char *letter = *word + 1;
		     **word == '-' && *letter && !contains("-BHSWo", (char[]){ *letter, 0 }); letter++)
			if (*letter == 'w')
				return true;
	return has_option(arguments, "--writable", "WRITABLE");
}

static bool evaluates(char **arguments)
{
	return !has_option(arguments, "--no-eval", "NO_EVAL") && !has_option(arguments, "--compat", "COMPAT");
}

/* A writable container gets no new mount point but in its temporary directories, and an instance no new mount. */
static bool can_mount(char **arguments)
{
	for (char **word = arguments; *word; word++)
		if (after(*word, "instance://"))
			return false;
	return !is_writable(arguments) || ((after(run_path, "/tmp/") || after(run_path, "/var/tmp/")) &&
					   !has_option(arguments, "--no-mount", "NO_MOUNT"));
}

static bool needs_script(char **arguments)
{
	return (!evaluates(arguments) || has_option(arguments, "--env-file", "ENV_FILE") ||
		option_sets(arguments, PRELOAD_VARIABLE)) &&
	       !is_writable(arguments) && !has_option(arguments, "--oci", "OCI");
}

static bool is_only_ours(const char *name, const char *value)
{
	return equal(name, PRELOAD_VARIABLE) ? after(value, run_path) && ends_with(value, "}")
					     : contains(value, run_path);
}

static void set_list(const char *prefix, const char *name, const char *list, bool with_shim)
{
	char edited[length_of(list) + length_of(shim_path) + 2];

	set(prefix, name, *exec_edit_list(edited, list, with_shim) ? edited : NULL);
}

/* Apptainer warns where the two forms differ, and might take ours. */
static void give_way(char **arguments, const char *name, bool has_script)
{
	bool is_theirs =
		option_sets(arguments, name) || (!equal(name, PRELOAD_VARIABLE) && get("", name) && !files_ours(name));

	for (size_t i = 0; i < FORMS; i++)
		is_theirs |= get(forms[i], name) && !is_only_ours(name, get(forms[i], name));
	for (size_t i = 0; i < FORMS; i++) {
		const char *value = get(forms[i], name);

		if (value && is_only_ours(name, value) && (is_theirs || (has_script && ends_with(value, "}"))))
			set(forms[i], name, NULL);
		else if (value && !is_only_ours(name, value) && equal(name, PRELOAD_VARIABLE))
			set_list(forms[i], name, value, true);
	}
}

/* Both lists become the one that a script has assigned or extended, less our lines, which may be another node's. */
static void set_mounts(const char *ours)
{
	const char *first = get(options[0], "MOUNT") ?: "", *second = get(options[1], "MOUNT") ?: "";
	char family[HELLO_PATH_SIZE];

	/* Our targets start with LOCAL/miopen-cache.UID. A user may mount such a path elsewhere. */
	char *dot = (char *)base_name(JOIN(family, ",dst=", run_path));

	for (int dots = 0; *dot && dots < 2;)
		dots += *dot++ == '.';
	*dot = '\0';
	const bool takes_second =
		contains(first, family) && (!contains(second, family) || length_of(second) > length_of(first));
	const char *list = takes_second ? second : first;
	char joined[length_of(list) + length_of(ours) + 2], *end = joined;

	while (*list) {
		char *line = end;

		while (*list && *list != '\n')
			*end++ = *list++;
		list += *list != '\0';
		*end = '\0';
		end = contains(line, family) || ends_with(line, APPTAINER_SCRIPT_INSIDE) ? line : put(end, "\n");
	}
	put(end - (end > joined && !*ours), ours);
	for (size_t i = 0; i < FORMS; i++)
		set(options[i], "MOUNT", *joined ? joined : NULL);
}

static void enter(char **arguments)
{
	static const char *const names[] = { PRELOAD_VARIABLE, DB_VARIABLE, KERNELS_VARIABLE, COMPILER_CACHE_VARIABLE };
	const bool has_script = needs_script(arguments);
	const char *system = get("", OUR_SYSTEM_VARIABLE);
	char mounts[5 * HELLO_PATH_SIZE + 4 * NAME_SIZE], *end = mounts;
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		give_way(arguments, names[i], has_script);
	for (size_t i = 0; has_script && i < FORMS; i++)
		set(forms[i], TASK_CACHE_VARIABLE, files_ours(DB_VARIABLE));
	end = put(put(put(put(end, "type=bind,src="), run_path), ",dst="), run_path);
	if (system && contains(system, "/miopen-cache.") && !after(system, run_path) &&
	    length_of(system) < HELLO_PATH_SIZE && stat_at(AT_FDCWD, system, &status))
		end = put(put(put(put(end, "\ntype=bind,src="), system), ",dst="), system);
	if (has_script)
		put(put(put(end, "\ntype=bind,src="), run_path), "/" APPTAINER_SCRIPT ",dst=" APPTAINER_SCRIPT_INSIDE);
	set_mounts(mounts);
}

/* Without our mount, the container gets the shim only if it turns out to see that, and no other path of ours. */
static void stay_outside(char **arguments)
{
	static const char *const names[] = { DB_VARIABLE, KERNELS_VARIABLE, COMPILER_CACHE_VARIABLE, SYSTEM_VARIABLE };
	char kept[NAME_SIZE];

	give_way(arguments, PRELOAD_VARIABLE, !evaluates(arguments));
	for (size_t i = 0; i < FORMS; i++) {
		const char *list = get(forms[i], PRELOAD_VARIABLE) ?: "";
		char theirs[length_of(list) + 1], guarded[sizeof theirs + 2 * length_of(shim_path) + NAME_SIZE];

		exec_edit_list(theirs, list, false);
		if (*list && evaluates(arguments))
			set(forms[i], PRELOAD_VARIABLE,
			    JOIN(guarded, theirs, *theirs ? " " : "", "$(test -r '", shim_path, "' && echo '", shim_path,
				 "')", *theirs ? "" : after(list, shim_path) ?: ""));
		else if (*list)
			set(forms[i], PRELOAD_VARIABLE, theirs);
	}
	set_list("", PRELOAD_VARIABLE, get("", PRELOAD_VARIABLE) ?: "", false);
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		for (size_t form = 0; form <= FORMS; form++) {
			const char *prefix = form < FORMS ? forms[form] : "";

			if (contains(get(prefix, names[i]) ?: "", "/miopen-cache."))
				set(prefix, names[i], get(prefix, JOIN(kept, KEPT_PREFIX, names[i])));
		}
	}
	set_mounts("");
}

void apptainer_prepare(int count, char **arguments)
{
	const char *run = is_runtime(*arguments) ? get("", RUN_VARIABLE) : NULL;
	char program[HELLO_PATH_SIZE];

	if (!run || !equal(run, run_path))
		return;
	close_fd(&(int){ files_open_real("/proc/self/exe", O_PATH, program) });
	char *own[count + 1];

	if (!is_runtime(program))
		return;
	set_list("", HOST_PRELOAD_VARIABLE, get("", PRELOAD_VARIABLE) ?: "", false);
	if (take_own_words(own, arguments) && can_mount(own))
		enter(own);
	else
		stay_outside(own);
	/* Go reads the variables that the process was started with. */
	if (has_changed)
		syscall(SYS_execve, program, arguments, environ);
}
