#include "transfer/recover.h"

#include "node/sysdb.h"
#include "node/tasks.h"
#include "transfer/finish.h"
#include "transfer/outbox.h"
#include "transfer/process.h"
#include "transfer/usage.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	LOCK_PAUSE_MS = 5
};

struct search {
	const struct step *step;
	struct rundir_prefix prefix;
	bool job_is_over; /* so a lock is only that of an agent on its way out */
	bool retries;	  /* what was kept before gets another try */
	int64_t deadline; /* CLOCK_NEVER if nobody waits: each save then has a deadline of its own */
	struct report *report;
};

/* The lock shows only that the agent lives. Slurm ends all of a job's processes; without Slurm, nobody does. */
static bool is_in_use(const struct search *search, const struct rundir *run)
{
	if (search->job_is_over)
		return search->step->owns_job && process_any_lives(run);
	return tasks_starter_lives(run) || tasks_live_on(run) || process_any_lives(run) ||
	       (tasks_are_out_of_sight(run) && !finish_is_expired(run));
}

static void recover_run(const struct search *search, const struct rundir *run)
{
	/* Identity and site keys are the caller's; only the user's keys come from the directory. */
	struct step step = *search->step;
	const bool kept = finish_is_kept(run);
	struct error err;

	if (kept && !search->retries)
		return;
	const bool has_settings = rundir_read_settings(run, &step, &err) == 0;
	const bool may_pass =
		!has_settings && err.code != ENOENT && err.code != EINVAL && err.code != ELOOP && err.code != EFBIG;

	if (!has_settings)
		step.settings.mode = MODE_OFF;
	/* Entries cannot be saved without their settings, but a later recovery may be able to read those. */
	if (!step_is(&step, MODE_PERSIST) && (may_pass || outbox_bytes(run)) && !finish_is_expired(run))
		return;
	/* What there was no time to collect stays as it is, for the next recovery. */
	if (!kept && !step_is(&step, MODE_OFF) &&
	    finish_collect(&step, run, search->report, search->deadline) == FINISH_LATE)
		return;
	finish_save(&step, run, search->report,
		    search->deadline == CLOCK_NEVER ? step_deadline(&step) : search->deadline);
	counts_merge(&search->report->recovered, &search->report->saved);
	if (!kept)
		usage_record(&step, run, search->report,
			     search->report->unwatched && !step.node && search->report->tally.processes);
	if (!is_in_use(search, run))
		finish_clean(&step, run);
}

static void recover_named(const struct search *search, const struct dir *local, const char *name)
{
	cleanup_rundir struct rundir run = RUNDIR_CLOSED;
	struct error err;

	if (sysdb_is_shared_dir(name)) {
		sysdb_remove_shared_dir(local, name, search->job_is_over);
		return;
	}
	while (rundir_adopt(&run, local, name, &err) < 0) {
		rundir_close(&run);
		if (err.code != EWOULDBLOCK || !search->job_is_over || clock_ms() > search->deadline) {
			/* The user may have put anything in place of a directory of an ended job. */
			if (search->job_is_over && err.code != EWOULDBLOCK)
				rundir_remove_if_own(local, name);
			return;
		}
		clock_sleep(LOCK_PAUSE_MS);
	}
	recover_run(search, &run);
}

static void recover_matching(const struct search *search)
{
	char template[PATH_MAX], path[PATH_MAX];
	struct error err;

	for (const char *list = search->step->settings.local; template_next(&list, template);) {
		cleanup_dir struct dir local = DIR_CLOSED;
		cleanup(names_free) struct names names = { 0 };

		if (template_expand(template, &search->step->context, path, &err) < 0 ||
		    dir_open(&local, path, &err) < 0 || dir_list(&local, &names, &err) < 0)
			continue;
		array_for_each(name, &names) {
			if (!text_starts_with(*name, search->prefix.text))
				continue;
			search->report->saved = (struct counts){ 0 };
			recover_named(search, &local, *name);
		}
	}
}

int recover_all(const void *step, void *counts, struct error *err)
{
	struct report report = { 0 };

	(void)err;
	recover_matching(&(struct search){ .step = step,
					   .prefix = rundir_prefix(NULL, NULL),
					   .job_is_over = false,
					   .retries = true,
					   .deadline = CLOCK_NEVER,
					   .report = &report });
	*(struct counts *)counts = report.recovered;
	return 0;
}

void recover_job(const struct step *step)
{
	struct report report = { 0 };

	recover_matching(&(struct search){ .step = step,
					   .prefix = rundir_prefix(step->job, NULL),
					   .job_is_over = true,
					   .retries = false,
					   .deadline = step_deadline(step),
					   .report = &report });
}

void recover_step(const struct step *step, struct report *report)
{
	*report = (struct report){ .used = true, .unwatched = true };
	notes_add(&report->notes, NOTE_FAULT, "the cache's agent ended early, so MIOpen may have run cold");
	recover_matching(&(struct search){ .step = step,
					   .prefix = rundir_prefix(step->job, step->name),
					   .job_is_over = true,
					   .retries = false,
					   .deadline = step_deadline(step),
					   .report = report });
	report->saved = report->recovered;
	report->recovered = (struct counts){ 0 };
}
