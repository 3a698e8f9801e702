#include "agent/prepare.h"

#include "agent/calls.h"
#include "node/preload.h"
#include "node/sysdb.h"
#include "protocol/environment.h"
#include "transfer/sources.h"
#include "util/text.h"

#include <sys/stat.h>

/* Sets `path` to the directory that tasks get, and returns whether that is our copy. */
static bool stage_sysdb(struct agent *agent, char path[PATH_MAX])
{
	const struct step *step = agent->step;
	const struct sysdb_request request = { .step = step, .run = &agent->run, .source = path };
	cleanup(child_release) struct child child = { 0 };
	struct error err;

	if (template_expand(step->settings.sysdb, &step->context, path, &err) < 0) {
		notes_add(&agent->report.notes, NOTE_COMMON_FAULT, "left out sysdb: %s", err.text);
		*path = '\0';
		return false;
	}
	child_start(&child, &(struct child_work){ .run = sysdb_stage,
						  .argument = &request,
						  .result_size = sizeof(struct sysdb_result),
						  .rundir = &agent->run,
						  .deadline = step_deadline(step),
						  .storage = path });
	if (child_wait(&child, &err) < 0) {
		notes_add(&agent->report.notes, NOTE_COMMON_FAULT, "tasks got %s itself, as it could not be staged: %s",
			  path, err.text);
		return false;
	}
	const struct sysdb_result *result = child_result(&child);

	report_detail(&agent->report, "sysdb %s: %s staged in %s", path, text_size(result->bytes).text, result->path);
	text_copy(path, PATH_MAX, result->path);
	return true;
}

static int install_shim(struct agent *agent, char shim[PATH_MAX], struct error *err)
{
	const struct step *step = agent->step;

	if (step->settings.shim && preload_install(&agent->run, step, shim, err) == 0)
		return 0;
	*shim = '\0';
	if (!step->settings.shim)
		error_set(err, EINVAL, "shim is off");
	else
		notes_add(&agent->report.notes, NOTE_COMMON_FAULT, "programs run without the shim, as %s", err->text);
	if (!step_is(step, MODE_STRICT) || step_warms_task_caches(step))
		return 0;
	text_append(err->text, sizeof err->text, ", so add library=PATH of the program's libMIOpen");
	return -1;
}

int prepare_step(struct agent *agent, char *text, size_t size, struct error *err)
{
	const struct step *step = agent->step;
	const bool is_strict = step_is(step, MODE_STRICT);
	cleanup(child_release) struct child check = { 0 };
	char shim[PATH_MAX], system[PATH_MAX] = "", name[16];

	if (is_strict)
		child_start(&check, &(struct child_work){ .run = sources_check_strict,
							  .argument = step,
							  .deadline = step_deadline(step),
							  .storage = sources_storage(step, true).text });
	if (rundir_create(&agent->run, step, err) < 0 || calls_listen(agent, err) < 0 ||
	    install_shim(agent, shim, err) < 0)
		return -1;
	if (is_strict && mkdirat(agent->run.top.fd, CLOSED_DIR, 0500) < 0)
		return error_at(err, errno, "cannot write in", &agent->run.top, NULL);
	for (unsigned task = 0; task < step->tasks; task++) {
		text_format(name, sizeof name, "%u", task);
		if (calls_make_task_cache(agent, name, err) < 0)
			return -1;
	}
	const bool is_staged = *step->settings.sysdb && stage_sysdb(agent, system);

	offer_format(&(struct offer){ .run = agent->run.top.path,
				      .shim = shim,
				      .system = system,
				      .system_is_staged = is_staged,
				      .warms_caches = step_warms_task_caches(step),
				      .is_strict = is_strict,
				      .by_default = step->by_default },
		     text, size);
	return is_strict ? child_wait(&check, err) : 0;
}
