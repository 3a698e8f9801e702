/* The command miopen-cache, which is also the plugin's helper. */
#include <string.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/helper.h"

static const struct command *const commands[] = { &command_run,
						  &command_exec,
						  &command_status,
						  &command_stats,
						  &command_verify,
						  &command_import,
						  &command_export,
						  &command_forget,
						  &command_gc,
						  &command_doctor,
						  NULL };

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "helper"))
		return helper_main(argc - 2, argv + 2);
	return cli_main(commands, argc - 1, argv + 1);
}
