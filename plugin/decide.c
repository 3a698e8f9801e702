#include "decide.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"
#include "miopen/variables.h"
#include "protocol/hello.h"
#include "util/settings_text.h"
#include "util/text.h"

/* sbatch and salloc leave their value here, and it reaches every step whatever --export says. */
#define JOB_OPTION_VARIABLE "SLURM_SPANK__SLURM_SPANK_OPTION_miopen_miopen_cache"

#define INTERACTIVE_STEP 0xfffffffau
#define BATCH_STEP 0xfffffffbu
#define EXTERN_STEP 0xfffffffcu

/* spank_getenv() would need a buffer for the longest value there can be. */
static const char *get_variable(void *spank, const char *name)
{
	const size_t length = strlen(name);
	char **variables = NULL;

	spank_get_item(spank, S_JOB_ENV, &variables);
	for (; variables && *variables; variables++)
		if (!strncmp(*variables, name, length) && (*variables)[length] == '=')
			return *variables + length + 1;
	return NULL;
}

static void set_variable(void *spank, const char *name, const char *value)
{
	if (value)
		spank_setenv(spank, name, value, 1);
	else
		spank_unsetenv(spank, name);
}

struct environment decide_environment(spank_t spank)
{
	return (struct environment){ .get = get_variable, .set = set_variable, .context = spank };
}

static void read_job(struct launch *launch, spank_t spank, const struct environment *environment)
{
	const struct {
		const char *variable;
		char *field;
		size_t size;
	} texts[] = {
		{ "SLURM_JOB_ACCOUNT", launch->account, sizeof launch->account },
		{ "SLURM_JOB_PARTITION", launch->partition, sizeof launch->partition },
		{ DB_VARIABLE, launch->own_records, sizeof launch->own_records },
		{ "SLURM_SUBMIT_DIR", launch->directory, sizeof launch->directory },
		{ "SLURM_SPANK_" SUBMIT_DIR_CONTROL, launch->directory, sizeof launch->directory },
	};

	/* If Slurm would not tell, the helper must fail, and not stay root. */
	launch->user = (struct job_user){ .uid = (uid_t)-1, .gid = (gid_t)-1 };
	spank_get_item(spank, S_JOB_ID, &launch->job);
	spank_get_item(spank, S_JOB_UID, &launch->user.uid);
	spank_get_item(spank, S_JOB_GID, &launch->user.gid);
	for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
		const char *value = environment->get(environment->context, texts[i].variable);

		if (value && !text_copy(texts[i].field, texts[i].size, value))
			*texts[i].field = '\0';
	}
}

/* Users can set the variables by hand, past the check in their client, so all is checked again. */
static int apply_users_values(struct settings *settings, spank_t spank, const char *option, struct error *err)
{
	static struct settings site;
	const char *variable = get_variable(spank, OPTIONS_VARIABLE), *job = get_variable(spank, JOB_OPTION_VARIABLE);
	int result = 0;

	site = *settings;
	if (variable && settings_apply_option(settings, variable, FROM_VARIABLE, &site, err) < 0)
		result = error_wrap(err, OPTIONS_VARIABLE);
	if (job && settings_apply_option(settings, job, FROM_OPTION, &site, err) < 0)
		result = error_wrap(err, "--miopen-cache");
	if (option && settings_apply_option(settings, option, FROM_OPTION, &site, err) < 0)
		result = error_wrap(err, "--miopen-cache");
	return result;
}

static void choose_mode(struct decision *decision, spank_t spank, int argc, char **argv, const char *option)
{
	const struct environment environment = decide_environment(spank);
	struct launch *launch = &decision->launch;
	struct settings *settings = &launch->settings;
	struct error err;

	if (site_load(settings, argc, argv, &launch->user, &err) < 0) {
		slurm_info("miopen-cache: %s; the cache is off", err.text);
		decision->complaint = err;
		settings->default_mode = MODE_OFF;
	}

	const bool understood = apply_users_values(settings, spank, option, &err) == 0;
	launch->by_default = understood && settings->source[KEY_MODE] == FROM_DEFAULT;
	if (!understood)
		decision->complaint = err;
	/* With any mode but `off`, the complaint gets said. */
	if (!understood && settings->source[KEY_MODE] == FROM_DEFAULT)
		settings->mode = MODE_ISOLATE;
	if (launch->by_default && settings->default_mode != MODE_OFF &&
	    (settings->shim || !environment_users_own(&environment)) && access(settings->device, F_OK) == 0)
		settings->mode = settings->default_mode;
	if (settings->mode == MODE_OFF || decision->complaint.code)
		return;
	if (settings_check(settings, &err) < 0)
		decision->complaint = err;
	else if (settings->mode == MODE_STRICT && !settings->shim &&
		 variables_is_on(get_variable(spank, "MIOPEN_DISABLE_CACHE")))
		error_set(&decision->complaint, EINVAL, "MIOPEN_DISABLE_CACHE is set; unset it");
}

void decide_step(struct decision *decision, spank_t spank, int argc, char **argv, const char *option)
{
	const struct environment environment = decide_environment(spank);
	struct launch *launch = &decision->launch;
	uint32_t step = EXTERN_STEP;

	spank_get_item(spank, S_JOB_STEPID, &step);
	spank_get_item(spank, S_JOB_ID, &launch->job);
	decision->is_extern = step == EXTERN_STEP;
	if (decision->is_extern)
		return;
	environment_withdraw(&environment);

	read_job(launch, spank, &environment);
	spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &launch->user.groups, &launch->user.group_count);
	spank_get_item(spank, S_JOB_NNODES, &launch->nodes);
	spank_get_item(spank, S_JOB_NODEID, &launch->node);
	spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &launch->tasks);
	if (step == BATCH_STEP || step == INTERACTIVE_STEP)
		text_copy(launch->step, sizeof launch->step, step == BATCH_STEP ? "batch" : "interactive");
	else
		text_format(launch->step, sizeof launch->step, "%u", step);

	const char *array_jobs = get_variable(spank, "SLURM_ARRAY_TASK_COUNT");
	launch->array_jobs = array_jobs ? (uint32_t)strtoul(array_jobs, NULL, 10) : 0;

	const char *job_option = get_variable(spank, JOB_OPTION_VARIABLE);
	decision->is_batch = step == BATCH_STEP;
	decision->has_own_option =
		option && step != INTERACTIVE_STEP && (!job_option || strcmp(option, job_option) != 0);
	choose_mode(decision, spank, argc, argv, option);
}

int decide_epilog(struct launch *launch, spank_t spank, int argc, char **argv, struct error *err)
{
	read_job(launch, spank, &environment_of_process);
	return site_load(&launch->settings, argc, argv, &launch->user, err);
}
