/* The SPANK plugin: hands each of Slurm's hooks to plugin/. On a node every hook returns 0, as an error would drain it.
 */
#include <stdlib.h>
#include <string.h>

#include <slurm/slurm.h>
#include <slurm/spank.h>

#include "plugin/client.h"
#include "plugin/container.h"
#include "plugin/node.h"
#include "plugin/site.h"

/* Slurm 20.11 records this number, which `miopen-cache doctor` reads; later releases record their own anyway. */
SPANK_PLUGIN(miopen, SLURM_VERSION_NUMBER)

static struct {
	int argc;
	char **argv;
	char *option; /* on a node: the step's value */
} plugin;

static int take_option(int id, const char *value, int remote)
{
	(void)id;
	if (!remote)
		return client_check_option(value ? value : "", plugin.argc, plugin.argv);
	free(plugin.option);
	plugin.option = strdup(value ? value : "");
	return 0;
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
	static struct spank_option option = {
		.name = "miopen-cache",
		.arginfo = "MODE[,KEY=VALUE...]",
		.usage = "Give each task a private MIOpen cache. MODE is off, isolate, readonly, strict or persist. "
			 "The keys are store, name, seed, sysdb, library, checkpoint, report, share and shim.",
		.has_arg = 1,
		.cb = take_option,
	};
	static struct settings site;
	struct error err;

	plugin.argc = argc;
	plugin.argv = argv;
	if (spank_context() == S_CTX_REMOTE)
		container_read_options(spank);
	if (spank_context() != S_CTX_SLURMD)
		spank_option_register(spank, &option);
	else if (site_load(&site, argc, argv, NULL, &err) < 0)
		slurm_error("miopen-cache: %s; the cache is off", err.text);
	return 0;
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
	if (spank_context() == S_CTX_REMOTE)
		node_begin(spank, argc, argv, plugin.option);
	if (spank_context() == S_CTX_ALLOCATOR)
		client_pass_directory(spank);
	/* A step of a running job must not fail for it: the node says what is wrong, and runs the step. */
	if (spank_context() == S_CTX_ALLOCATOR || (spank_context() == S_CTX_LOCAL && !getenv("SLURM_JOB_ID")))
		return client_check_variable();
	return 0;
}

int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv)
{
	(void)argc, (void)argv;
	node_share_mounts(spank);
	return 0;
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
	(void)argc, (void)argv;
	node_start_task(spank);
	return 0;
}

int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
	(void)argc, (void)argv;
	node_end_task(spank);
	return 0;
}

int slurm_spank_exit(spank_t spank, int argc, char **argv)
{
	(void)spank, (void)argc, (void)argv;
	node_end();
	return 0;
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
	node_end_job(spank, argc, argv);
	return 0;
}
