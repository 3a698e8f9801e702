/* miopen-cache exec: puts the shim back, and gives a worker a cache of its own for programs without it. */
#include "cli/commands.h"
#include "protocol/environment.h"
#include "protocol/request.h"
#include "util/fs.h"
#include "util/text.h"

#include <inttypes.h>

/* A rank gets the same again. Ranks of different tasks, or below another worker, get different ones. */
static void choose_name(char name[REQUEST_NAME_SIZE], const char *caches)
{
	const char *present = getenv(DB_VARIABLE);
	const char *parent = present && text_is_below(present, caches) ? strrchr(present, '/') + 1 : "x";
	char suffix[32];
	uint64_t rank;

	if (text_to_number(getenv("LOCAL_RANK"), &rank)) {
		text_format(suffix, sizeof suffix, ".rank%" PRIu64, rank);
		if (text_format(name, REQUEST_NAME_SIZE - 8, "%s%s", parent,
				text_ends_with(parent, suffix) ? "" : suffix))
			return;
	}
	text_format(name, REQUEST_NAME_SIZE, "new-%.16s", fs_random_name().text);
}

static void redirect(const char *run)
{
	char path[PATH_MAX], name[REQUEST_NAME_SIZE], shim[PATH_MAX] = "";

	text_format(path, sizeof path, "%s/" SHIM_LINK, run);
	if (readlink(path, shim, sizeof shim - 1) > 0 && access(shim, X_OK) == 0)
		environment_preload(&environment_of_process, shim);
	text_format(path, sizeof path, "%s/" CACHES_DIR, run);
	choose_name(name, path);
	text_append(path, sizeof path, "/%s", name);
	if (request_cache(run, name, environ) == 0)
		environment_redirect(&environment_of_process, path);
	else if (!*shim)
		text_say("the step's agent did not answer; this worker shares its task's cache");
}

static int exec_main(const struct invocation *invocation)
{
	const char *run = getenv(RUN_VARIABLE);

	if (!invocation->operand_count)
		return cli_usage_error(&command_exec, "name the program to run, after --");
	if (run && *run)
		redirect(run);
	else
		text_say("exec is outside a step with --miopen-cache and outside miopen-cache run, so it changes "
			 "nothing");
	cli_exec(invocation->operands);
}

const struct command command_exec = {
	.name = "exec",
	.summary = "inside a running step, give one worker a cache of its own",
	.operands = "-- PROGRAM [ARGUMENT]...",
	.description = "Puts the shim back into LD_PRELOAD, which gives each process a cache of its own. MIOpen's\n"
		       "variables then name the directory of the worker that LOCAL_RANK names, or else a new one.\n",
	.examples = "  sg p42 -c 'miopen-cache exec -- python train.py'\n",
	.runs_program = true,
	.main = exec_main,
};
