#include "agent/remarks.h"

#include "transfer/cause.h"
#include "transfer/collect.h"
#include "transfer/reporter.h"
#include "transfer/theirs.h"
#include "util/clock.h"
#include "util/text.h"

#include <sys/stat.h>

enum {
	MOST_KERNELS_NAMED = 40
};

static void name_compiled_kernels(struct agent *agent)
{
	cleanup(buffer_free) struct buffer names = { 0 };
	unsigned count = 0;
	char *rest;

	if (fs_read_file(agent->run.work.fd, COMPILED_NAMES_FILE, 16 << 20, &names) < 0)
		return;
	for (char *name = strtok_r((char *)names.data, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest))
		if (++count <= MOST_KERNELS_NAMED)
			report_detail(&agent->report, "still had to compile %s", name);
	if (count > MOST_KERNELS_NAMED)
		report_detail(&agent->report, "still had to compile %u more", count - MOST_KERNELS_NAMED);
}

static void remark_on_warmed(struct agent *agent)
{
	struct report *report = &agent->report;
	char path[PATH_MAX];
	struct stat status;

	list_for_each(client, agent->clients) {
		if (!client->profile.circumstances.without_shim || client->stage != STAGE_RUNNING)
			continue;
		text_format(path, sizeof path, CACHES_DIR "/%s", client->name + strlen(TASK_CACHE_PREFIX));
		if (fstatat(agent->run.top.fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    status.st_mtim.tv_nsec == UNTOUCHED_NS)
			continue;
		report->used = true;
		report->warmed_without_shim = client->fetch ? client->fetch->kernel_count : 0;
	}
}

static void remark_on_unwarmed(struct agent *agent)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir caches = DIR_CLOSED;
	struct report *report = &agent->report;
	bool has_kernels = false;
	struct error err;

	if (dir_open_at(&caches, &agent->run.top, CACHES_DIR, &err) < 0 || dir_list(&caches, &names, &err) < 0)
		return;
	array_for_each(name, &names) {
		cleanup_dir struct dir cache = DIR_CLOSED;

		has_kernels |= dir_open_at(&cache, &caches, *name, &err) == 0 && theirs_has_kernels(cache.fd);
	}
	if (!has_kernels)
		return;
	report->incomplete = true;
	if (report->used)
		notes_add(&report->notes, NOTE_REMARK,
			  "did not use or save the kernels in a task's own directory: give a copied cache to "
			  "miopen-cache import, and "
			  "start a program that lost LD_PRELOAD with miopen-cache exec");
	else
		notes_add(&report->notes, NOTE_REMARK,
			  "a program without the shim ran cold and was not saved; %sadd library=PATH of its libMIOpen",
			  agent->step->settings.shim ? "start it with miopen-cache exec, or " : "");
	report->is_uncounted = !report->used;
	report->used = true;
}

static void ask_to_be_reporter(struct agent *agent, int64_t deadline)
{
	struct report *report = &agent->report;
	const struct step *step = agent->step;

	if (step_is(step, MODE_PERSIST) && step->settings.report != REPORT_QUIET && report->tally.compiled &&
	    !report_speaks(report, step) && clock_ms() < deadline)
		report->is_reporter = reporter_volunteer(step, deadline);
}

static void name_cause(struct agent *agent, int64_t deadline)
{
	struct report *report = &agent->report;
	struct lack lack;

	if (*report->cold.text || !cause_find_lack(&agent->run, &lack))
		return;
	cause_describe(agent->step, &lack, NULL, &report->cold);
	if (report_speaks(report, agent->step) && clock_ms() < deadline)
		cause_ask_store(agent->step, &lack, deadline, &report->cold);
}

void remarks_add(struct agent *agent, int64_t deadline)
{
	struct report *report = &agent->report;

	ask_to_be_reporter(agent, deadline);
	name_cause(agent, deadline);
	if (report->tally.loaded)
		name_compiled_kernels(agent);
	if (step_warms_task_caches(agent->step))
		remark_on_warmed(agent);
	else if (mode_warms(agent->step->settings.mode))
		remark_on_unwarmed(agent);
	/* The directory itself outlasts an rm -r during which we add a file. */
	if (faccessat(agent->run.top.fd, RUNDIR_SETTINGS, F_OK, 0) == 0)
		return;
	report->incomplete = report->is_uncounted = true;
	/* Each failure to save is only a consequence. */
	report->notes = (struct notes){ 0 };
	notes_add(&report->notes, NOTE_COMMON_FAULT,
		  "%s was removed while the step ran, so nothing could be warmed or saved after that; keep any rm -rf "
		  "away from it",
		  agent->run.top.path);
}
