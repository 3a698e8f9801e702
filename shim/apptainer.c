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
	NAME_SIZE = 64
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

/* Copies the words up to the contained program: after the action, the first that can be no option's value. */
static void take_own_words(char **own, char **arguments)
{
	static const char *const actions[] = { "exec", "run", "shell", "start" };
	bool has_action = false;

	for (*own++ = *arguments++; *arguments && !(has_action && **arguments != '-' && *arguments[-1] != '-');
	     *own++ = *arguments++)
		for (size_t i = 0; i < COUNT_OF(actions); i++)
			has_action |= equal(*arguments, actions[i]);
	*own = NULL;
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

/* Then no mount point can be made, or no script is read. */
static bool rules_out_script(char **arguments)
{
	for (char **word = arguments; *word; word++)
		if (**word == '-' && (*word)[1] != '-' && contains(*word, "w"))
			return true;
	return has_option(arguments, "--writable", "WRITABLE") || has_option(arguments, "--oci", "OCI");
}

static bool needs_script(char **arguments)
{
	return (has_option(arguments, "--no-eval", "NO_EVAL") || has_option(arguments, "--compat", "COMPAT") ||
		has_option(arguments, "--env-file", "ENV_FILE") || option_sets(arguments, PRELOAD_VARIABLE)) &&
	       !rules_out_script(arguments);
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
	bool is_theirs = option_sets(arguments, name);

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

/* Both lists become the one that a script has assigned or extended. */
static void add_mount(const char *source, const char *target)
{
	const char *first = get(options[0], "MOUNT") ?: "", *second = get(options[1], "MOUNT") ?: "";
	const bool takes_second =
		contains(first, run_path) && (!contains(second, run_path) || length_of(second) > length_of(first));
	const char *list = takes_second ? second : first;
	char line[2 * HELLO_PATH_SIZE + NAME_SIZE], joined[length_of(list) + sizeof line + 1];

	JOIN(line, "type=bind,src=", source, ",dst=", target);
	JOIN(joined, list, *list && !contains(list, line) ? "\n" : "", contains(list, line) ? "" : line);
	for (size_t i = 0; i < FORMS; i++)
		set(options[i], "MOUNT", joined);
}

void apptainer_prepare(int count, char **arguments)
{
	const char *run = is_runtime(*arguments) ? get("", RUN_VARIABLE) : NULL;
	char program[HELLO_PATH_SIZE], script[HELLO_PATH_SIZE];

	if (!run || !equal(run, run_path))
		return;
	CLOSING int fd = files_open_real("/proc/self/exe", O_PATH, program);
	char *own[count + 1];

	if (!is_runtime(program))
		return;
	take_own_words(own, arguments);
	const bool has_script = needs_script(own);

	give_way(own, PRELOAD_VARIABLE, has_script);
	give_way(own, DB_VARIABLE, has_script);
	give_way(own, KERNELS_VARIABLE, has_script);
	set_list("", HOST_PRELOAD_VARIABLE, get("", PRELOAD_VARIABLE) ?: "", false);
	add_mount(run_path, run_path);
	for (size_t i = 0; has_script && i < FORMS; i++)
		set(forms[i], TASK_CACHE_VARIABLE, files_ours(DB_VARIABLE));
	if (has_script)
		add_mount(JOIN(script, run_path, "/" APPTAINER_SCRIPT), APPTAINER_SCRIPT_INSIDE);
	/* Go reads the variables that the process was started with. */
	if (has_changed)
		syscall(SYS_execve, program, arguments, environ);
}
