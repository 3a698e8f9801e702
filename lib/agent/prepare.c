#include "agent/prepare.h"

#include "agent/caches.h"
#include "agent/workers.h"
#include "node/sysdb.h"
#include "transfer/sources.h"
#include "util/clock.h"
#include "util/text.h"

static int make_guard(struct agent *agent, struct error *err)
{
	if (fs_replace(&agent->run.top, RUNDIR_STRICT, "", 0, err) < 0)
		return -1;
	agent->guard_fd = fs_open_scratch(&agent->run.work, err);
	return agent->guard_fd < 0 ? -1 : image_write_guard(agent->guard_fd, &agent->run.work, agent->mark, err);
}

int prepare_begin(struct agent *agent, struct error *err)
{
	const struct step *step = agent->step;
	char name[CACHE_NAME_SIZE];

	if (mode_warms(step->settings.mode)) {
		const struct place place = sources_place(step, true);

		child_start(&agent->listing, &(struct child_work){ sources_list, step, sizeof(struct listing), NULL, 0,
								   step_deadline(step), place.text, false });
	}
	if (rundir_create(&agent->run, step, err) < 0 || caches_open(agent, err) < 0 ||
	    (step_is(step, MODE_STRICT) && make_guard(agent, err) < 0))
		return -1;
	for (unsigned task = 0; task < step->tasks; task++) {
		text_format(name, sizeof name, "%u", task);
		if (!caches_add(agent, name, err))
			return -1;
	}
	workers_listen(agent);
	return 0;
}

void prepare_sysdb(struct agent *agent, char *ready, size_t size)
{
	const struct step *step = agent->step;
	char source[PATH_MAX];
	const struct sysdb_request request = { step, &agent->run, source };
	const int keep[] = { RUNDIR_FDS(&agent->run) };
	cleanup(child_release) struct child child = { 0 };
	struct error err;

	if (!*step->settings.sysdb)
		return;
	if (template_expand(step->settings.sysdb, &step->context, source, &err) < 0) {
		notes_add(&agent->report.notes, NOTE_COMMON_FAULT, "left out sysdb: %s", err.text);
		return;
	}
	agent->has_sysdb = agent->report.has_sysdb = true;
	/* A third of the deadline is left for the store. */
	child_start(&child,
		    &(struct child_work){ sysdb_stage, &request, sizeof(struct sysdb_result), keep, COUNT_OF(keep),
					  clock_ms() + agent->patience_ms * 2 / 3, source, false });
	if (child_wait(&child, &err) < 0) {
		notes_add(&agent->report.notes, NOTE_COMMON_FAULT, "tasks got %s itself, as it could not be staged: %s",
			  source, err.text);
		text_append(ready, size, "\n%s", source);
		return;
	}

	const struct sysdb_result *result = child_result(&child);
	text_append(ready, size, "\n%s\nstaged", result->path);
	report_detail(&agent->report, "sysdb %s: %s staged in %s", source, text_size(result->bytes).text, result->path);
	for (unsigned i = 0; i < result->user_file_count && step_is(step, MODE_STRICT); i++)
		names_add_once(&agent->files, result->user_files[i]);
}

void prepare_advance(struct agent *agent)
{
	const int outcome = child_is_busy(&agent->listing) ? child_check(&agent->listing, &agent->store_error) : 1;

	if (outcome > 0)
		return;
	if (outcome == 0) {
		const struct listing *listing = child_result(&agent->listing);

		agent->store_error = listing->store_error;
		notes_merge(&agent->report.notes, &listing->notes);
		for (unsigned i = 0; i < listing->count; i++)
			names_add_once(&agent->files, listing->files[i]);
	}
	if (agent->store_error.code)
		report_cold(&agent->report, NOTE_COMMON_FAULT, "%s", agent->store_error.text);
	child_release(&agent->listing);
	list_for_each(cache, agent->caches) {
		if (!agent->tasks_started)
			continue;
		cache->restoring = true;
		cache->review_at = 0;
	}
}

void prepare_place(struct agent *agent)
{
	list_for_each(cache, agent->caches)
		caches_place(agent, cache, true);
}

int prepare_check_strict(struct agent *agent, struct error *err)
{
	bool guarded = false;

	if (!step_is(agent->step, MODE_STRICT))
		return 0;
	array_for_each(file, &agent->files)
		guarded |= files_kind(*file) == FILE_KERNELS;
	if (agent->store_error.code)
		*err = agent->store_error;
	else if (!guarded)
		error_set(err, ENOENT,
			  "the store %s has no kernels under the name %s; run the program with persist first",
			  sources_place(agent->step, false).text, agent->step->settings.name);
	else if (agent->watch_error)
		error_errno(err, agent->watch_error, "cannot watch %s with inotify", agent->run.top.path);
	else if (agent->lease_error && agent->library_state != LIBRARY_KNOWN)
		error_set(err, agent->lease_error, "%s has no file leases; %s", agent->run.local.path,
			  agent->library_error.text);
	else
		return 0;
	return -1;
}
