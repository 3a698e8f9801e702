/* cli/cli.h: the command line: choosing a command, reading its flags and the settings, and --help. */
#pragma once
#include "util/settings.h"
#include "util/template.h"

enum {
	EXIT_FAULT = 1,
	EXIT_USAGE = 2
};

/* A command's own flag. All commands also take every key as --KEY VALUE, and --account and --partition. */
struct flag {
	const char *name;
	const char *value; /* what --help calls its value; NULL for a switch */
	const char *help;
};

#define FLAGS_END \
	{ \
		NULL, NULL, NULL \
	}

enum {
	MOST_FLAGS = 16
};

struct invocation {
	const struct command *command;
	struct settings settings; /* the site's file, MIOPEN_CACHE_OPTIONS, the step's keys, the flags */
	struct error site_error;  /* `code` is 0 unless the site's file is wrong, which only `runs_program` lets pass */
	struct template_context context;
	const char *values[MOST_FLAGS];
	char **operands; /* ended by NULL */
	int operand_count;
	int observer_fd; /* see struct step; set when `doctor` calls `run` */
};

struct command {
	const char *name, *summary;
	const char *operands;	  /* as --help shows them; NULL if it takes none */
	const char *description;  /* whole lines */
	const char *examples;	  /* likewise */
	const struct flag *flags; /* ended by a flag with no name; may be NULL */
	bool runs_program;	  /* the first operand ends the flags */
	int (*main)(const struct invocation *invocation);
};

/* `commands` is ended by NULL. Returns the exit status. */
int cli_main(const struct command *const *commands, int argc, char **argv);

/* The value of one of the command's own flags: "" for a switch that was given, NULL for one that was not. */
const char *cli_flag(const struct invocation *invocation, const char *name);

/* Says what is wrong and where to find help. Returns EXIT_USAGE. */
int cli_usage_error(const struct command *command, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Becomes that program, or says why not and exits with 126 or 127, as `env` does. */
__attribute__((noreturn)) void cli_exec(char **argv);
