/* cli/commands.h: each of these is in the file of its name. */
#pragma once
#include "cli/cli.h"

extern const struct command command_run, command_exec, command_status, command_stats, command_verify, command_import,
	command_export, command_forget, command_gc, command_doctor;
