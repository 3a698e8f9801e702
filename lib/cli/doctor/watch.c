#include "cli/doctor/watch.h"

#include "cli/doctor/checks.h"
#include "cli/show.h"
#include "miopen/variables.h"
#include "node/child.h"
#include "protocol/environment.h"
#include "util/clock.h"
#include "util/text.h"

#define CHECK "program"

static bool descends(const struct processes *all, const struct process *process, pid_t root)
{
	for (size_t steps = 0; process && steps < all->count; steps++) {
		if (process->pid == root)
			return true;
		process = proc_find(all, process->parent);
	}
	return false;
}

static bool was_judged(const struct watch *watch, const struct process *process)
{
	array_for_each(judged, &watch->judged)
		if (judged->pid == process->pid && judged->started == process->started &&
		    judged->stack == process->stack)
			return true;
	return false;
}

static void note_library(struct watch *watch, pid_t pid, const struct mapping *mapping)
{
	for (size_t i = 0; i < watch->library_count; i++)
		if (watch->libraries[i].mapping.inode == mapping->inode &&
		    !strcmp(watch->libraries[i].mapping.path, mapping->path))
			return;
	if (watch->library_count < WATCH_MOST_LIBRARIES)
		identify_open(&watch->libraries[watch->library_count++], pid, mapping);
}

static void judge_environment(struct findings *findings, struct bytes environment)
{
	static const char *const names[] = { DB_VARIABLE, KERNELS_VARIABLE };
	const char *run = variables_get(environment, RUN_VARIABLE);
	bool kept = true;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = variables_get(environment, names[i]);

		if (value && run && text_is_below(value, run))
			continue;
		kept = false;
		findings_remedy(findings_add(findings, LEVEL_FAULT, CHECK,
					     "MIOpen starts %s %s%s%s, so not on the cache", value ? "with" : "without",
					     names[i], value ? "=" : "", value ? value : ""),
				value ? "delete the line of the script, wrapper or image that sets it"
				      : "have the script or the container pass it on");
	}
	if (kept)
		findings_add(findings, LEVEL_OK, CHECK, "MIOpen starts with the cache's variables as they were given");
	check_variables(findings, environment);
}

static void look_at(struct watch *watch, struct findings *findings, const struct process *process)
{
	cleanup(buffer_free) struct buffer environment = { 0 };
	struct mapping mapping;
	const int found = proc_find_library(process->pid, &mapping);

	if (found <= 0)
		return;
	note_library(watch, process->pid, &mapping);
	if (mapping.several)
		findings_remedy(
			findings_add(findings, LEVEL_WARNING, CHECK,
				     "one process loads several libMIOpen, so what it compiles cannot be saved"),
			"load only one: a wheel's or the system's");
	if (proc_read_environment(process->pid, &environment) < 0 || !environment.size)
		return;
	judge_environment(findings, buffer_bytes(&environment));

	struct process *judged = array_add(&watch->judged);
	if (judged)
		*judged = *process;
}

void watch_look(struct watch *watch, struct findings *findings)
{
	struct processes all = { 0 };

	if (proc_list(&all, 0) == 0)
		array_for_each(process, &all)
			if (descends(&all, process, watch->root) && !was_judged(watch, process))
				look_at(watch, findings, process);
	free(all.items);
}

static int identify_with_version(const void *argument, void *result, struct error *err)
{
	const struct identify_request *request = argument;
	struct build *build = result;

	if (identify_mapping(request, build, err) < 0)
		return -1;

	cleanup_close int fd = fs_open_regular(request->root_fd, request->mapping.path + 1, O_RDONLY);
	if (fd >= 0 && !request->mapping.deleted)
		library_version(fd, build->version);
	return 0;
}

static void tell_library(struct findings *findings, const struct identify_request *request, int64_t patience_ms)
{
	const int keep[] = { request->root_fd, request->namespace_fd };
	const struct child_work work = { identify_with_version,	  request,
					 sizeof(struct build),	  keep,
					 COUNT_OF(keep),	  clock_ms() + patience_ms,
					 .ends_with_parent = true };
	struct child child;
	struct error err;

	child_start(&child, &work);
	if (child_wait(&child, &err) == 0)
		findings_add(findings, LEVEL_OK, CHECK, "it loads %s, which is %s", request->mapping.path,
			     show_build(child_result(&child), BUILD_ID_SIZE).text);
	else
		findings_remedy(findings_add(findings, LEVEL_WARNING, CHECK, "it loads %s, whose build is unknown: %s",
					     request->mapping.path, err.text),
				"set the key library to a readable copy of that file");
	child_release(&child);
}

void watch_finish(struct watch *watch, struct findings *findings, int64_t patience_ms)
{
	for (size_t i = 0; i < watch->library_count; i++) {
		tell_library(findings, &watch->libraries[i], patience_ms);
		identify_close(&watch->libraries[i]);
	}
	if (!watch->library_count)
		findings_remedy(
			findings_add(findings, LEVEL_WARNING, CHECK, "no process was seen to load libMIOpen"),
			"give a program that runs a convolution; on a cluster, put srun before miopen-cache doctor");
	free(watch->judged.items);
}
