#include "cli/cli.h"

#include <stdarg.h>
#include <strings.h>

#include "build_config.h"
#include "cli/this_step.h"
#include "protocol/environment.h"
#include "util/settings_text.h"
#include "util/text.h"

/* What every command's --help lists. Outside a job, templates get the account and the partition from here. */
static const struct flag common_flags[] = {
	{ "store", "PATH",
	  "the store, or a list of templates (default: the step's, the site's or ~/.cache/miopen-cache)" },
	{ "name", "NAME", "an independent cache inside the store" },
	{ "account", "NAME", "the value of %a in templates (default: Slurm's variables)" },
	{ "partition", "NAME", "the value of %p" },
	{ "config", "FILE", "the site's configuration (default: " BUILD_CONFIG ")" },
	FLAGS_END,
};

/* What the flags said, before the sources of lower rank are known. */
struct given {
	const char *keys[KEY_COUNT];
	const char *account, *partition;
	bool help, version;
};

int cli_usage_error(const struct command *command, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	text_say("%s; see miopen-cache %s%s--help", text, command ? command->name : "", command ? " " : "");
	return EXIT_USAGE;
}

void cli_exec(char **argv)
{
	execvp(argv[0], argv);

	const int code = errno;
	text_say("cannot run %s: %s", argv[0], strerror(code));
	_exit(code == ENOENT ? 127 : 126);
}

static int find_flag(const struct command *command, const char *name)
{
	for (int i = 0; command->flags && command->flags[i].name; i++)
		if (!strcasecmp(command->flags[i].name, name))
			return i;
	return -1;
}

const char *cli_flag(const struct invocation *invocation, const char *name)
{
	const int index = find_flag(invocation->command, name);

	return index < 0 ? NULL : invocation->values[index];
}

static void print_flags(const struct flag *flags)
{
	for (char left[64]; flags && flags->name; flags++) {
		text_format(left, sizeof left, "--%s %s", flags->name, flags->value ? flags->value : "");
		printf("  %-20s %s\n", left, flags->help);
	}
}

static int print_command_help(const struct command *command)
{
	printf("Usage: miopen-cache %s [OPTION]...%s%s\n\n%s\nOptions:\n", command->name, command->operands ? " " : "",
	       command->operands ? command->operands : "", command->description);
	print_flags(command->flags);
	print_flags(common_flags);
	printf("Any other key of miopen-cache.conf(5) can be given as --KEY VALUE.\n\nExamples:\n%s",
	       command->examples);
	return 0;
}

static int print_help(const struct command *const *commands)
{
	printf("Usage: miopen-cache COMMAND [OPTION]...\n\n"
	       "Gives programs a private MIOpen cache, warmed from a shared store and saved back to "
	       "it.\n\nCommands:\n");
	for (; *commands; commands++)
		printf("  %-8s %s\n", (*commands)->name, (*commands)->summary);
	printf("\nExamples:\n"
	       "  miopen-cache run -- python train.py\n"
	       "  miopen-cache status --store /project/p42/miopen-cache\n\n"
	       "Each command has a --help of its own. The exit status is 0, 1 for a fault found, or 2 for wrong "
	       "usage.\n");
	return 0;
}

static int print_version(void)
{
	printf("miopen-cache " BUILD_VERSION "\n");
	return 0;
}

static const char *nearer(const char *name, const char *a, const char *b)
{
	return text_distance(name, b) < text_distance(name, a) ? b : a;
}

static int refuse_flag(const struct command *command, const char *name)
{
	const char *nearest = "help";

	for (enum key key = 0; key < KEY_COUNT; key++)
		nearest = nearer(name, nearest, settings_key_name(key));
	for (const struct flag *flag = common_flags; flag->name; flag++)
		nearest = nearer(name, nearest, flag->name);
	for (const struct flag *flag = command->flags; flag && flag->name; flag++)
		nearest = nearer(name, nearest, flag->name);
	return cli_usage_error(command, "unknown option --%s (did you mean --%s?)", name, nearest);
}

/* Reads "--NAME", "--NAME=VALUE" or "--NAME VALUE" at `**cursor`, and moves past it. */
static int take_flag(struct invocation *invocation, struct given *given, char ***cursor)
{
	const struct command *command = invocation->command;
	const char *word = *(*cursor)++, *spelt = word + strspn(word, "-"), *value = strchr(word, '='), **target;
	char name[64];
	struct error err;
	enum key key;

	text_format(name, sizeof name, "%.*s", (int)strcspn(spelt, "="), spelt);
	given->help |= !strcmp(name, "help") || !strcmp(word, "-h");
	given->version |= !strcmp(name, "version");
	if (given->help || given->version)
		return 0;

	const int own = find_flag(command, name);
	if (own >= 0 && !command->flags[own].value) {
		invocation->values[own] = "";
		return value ? cli_usage_error(command, "--%s takes no value", name) : 0;
	}
	if (settings_find_key(name, KEY_COUNT, &key, &err) == 0)
		target = &given->keys[key];
	else if (own >= 0)
		target = &invocation->values[own];
	else if (!strcmp(name, "account") || !strcmp(name, "partition"))
		target = *name == 'a' ? &given->account : &given->partition;
	else
		return refuse_flag(command, name);
	if (!value && (!**cursor || text_starts_with(**cursor, "--")))
		return cli_usage_error(command, "--%s needs a value", name);
	value = value ? value + 1 : *(*cursor)++;
	/* An unset shell variable, or a second selector that replaced the first, would remove the wrong things. */
	if (own >= 0 && target == &invocation->values[own] && (*target || !*value))
		return cli_usage_error(command, "--%s %s", name, *target ? "can be given only once" : "needs a value");
	*target = value;
	return 0;
}

/* Moves the operands to the front of `argv`. */
static int read_arguments(struct invocation *invocation, struct given *given, char **argv)
{
	bool only_operands = false;

	invocation->operands = argv;
	for (char **cursor = argv; *cursor && !given->help && !given->version;) {
		if (!only_operands && !strcmp(*cursor, "--")) {
			only_operands = true;
			cursor++;
		} else if (only_operands || **cursor != '-' || !(*cursor)[1]) {
			only_operands |= invocation->command->runs_program;
			argv[invocation->operand_count++] = *cursor++;
		} else if (take_flag(invocation, given, &cursor) != 0) {
			return EXIT_USAGE;
		}
	}
	argv[invocation->operand_count] = NULL;
	return 0;
}

/* A shell has not expanded the path's ~ if it was quoted or came after "=". */
static int set_config(struct invocation *invocation, const char *value, struct error *err)
{
	char path[PATH_MAX];

	if (!value || !*value)
		return 0;
	if (template_expand(value, &invocation->context, path, err) < 0)
		return -1;
	return settings_set(&invocation->settings, KEY_CONFIG, path, FROM_OPTION, NULL, err);
}

static int read_settings(struct invocation *invocation, const struct given *given)
{
	static struct settings site;
	struct settings *settings = &invocation->settings;
	const char *variable = getenv(OPTIONS_VARIABLE), *at_start = getenv(STEP_OPTIONS_VARIABLE);
	/* The step has weighed the value that it began with, but not one that was set since. */
	const bool is_newer = variable && (!at_start || strcmp(variable, at_start) != 0);
	struct error err;

	settings_init(settings);
	if (set_config(invocation, given->keys[KEY_CONFIG], &err) < 0)
		return cli_usage_error(invocation->command, "%s", err.text);
	if (settings_apply_config(settings, &err) < 0)
		invocation->site_error = err;
	site = *settings;
	if (variable && settings_apply_option(settings, variable, FROM_VARIABLE, &site, &err) < 0)
		return cli_usage_error(invocation->command, OPTIONS_VARIABLE ": %s", err.text);
	if (this_step_apply(settings, &invocation->context, &err) < 0 ||
	    (is_newer && settings_apply_option(settings, variable, FROM_VARIABLE, &site, &err) < 0))
		return cli_usage_error(invocation->command, "%s", err.text);
	for (enum key key = 0; key < KEY_CONFIG; key++)
		if (given->keys[key] && settings_set(settings, key, given->keys[key], FROM_OPTION, &site, &err) < 0)
			return cli_usage_error(invocation->command, "%s", err.text);
	return 0;
}

static const char *first_set(const char *given, const char *a, const char *b, const char *c)
{
	const char *const values[] = { given, getenv(a), getenv(b), getenv(c) };

	for (size_t i = 0; i < COUNT_OF(values); i++)
		if (values[i] && *values[i])
			return values[i];
	return "";
}

static void read_context(struct template_context *context)
{
	const char *home = getenv("HOME"), *job = getenv("SLURM_JOB_ID");

	text_copy(context->home, sizeof context->home, home && *home == '/' ? home : "");
	text_copy(context->job, sizeof context->job, job ? job : "");
	if (!getcwd(context->directory, sizeof context->directory))
		*context->directory = '\0';
	template_identify(context);
}

/* A flag ranks above what the step has given, and that above Slurm's variables. */
static void complete_context(struct invocation *invocation, const struct given *given)
{
	struct template_context *context = &invocation->context;

	if (given->partition || !*context->partition)
		text_copy(context->partition, sizeof context->partition,
			  first_set(given->partition, "SLURM_JOB_PARTITION", "SBATCH_PARTITION", "SLURM_PARTITION"));
	if (given->account || !*context->account)
		template_set_account(context,
				     first_set(given->account, "SLURM_JOB_ACCOUNT", "SBATCH_ACCOUNT", "SLURM_ACCOUNT"),
				     invocation->settings.account_suffix);
}

static int invoke(const struct command *command, char **argv)
{
	static struct invocation invocation;
	struct given given = { .help = false };

	invocation.command = command;
	if (read_arguments(&invocation, &given, argv) != 0)
		return EXIT_USAGE;
	if (given.help || given.version)
		return given.help ? print_command_help(command) : print_version();
	if (invocation.operand_count && !command->operands)
		return cli_usage_error(command, "%s takes no operand, but got \"%s\"", command->name,
				       *invocation.operands);
	read_context(&invocation.context);
	if (read_settings(&invocation, &given) != 0)
		return EXIT_USAGE;
	complete_context(&invocation, &given);
	if (invocation.site_error.code && !command->runs_program) {
		text_say("%s", invocation.site_error.text);
		return EXIT_FAULT;
	}
	return command->main(&invocation);
}

static int dispatch(const struct command *const *commands, int argc, char **argv)
{
	const bool help = argc && (!strcmp(*argv, "--help") || !strcmp(*argv, "-h") || !strcmp(*argv, "help"));
	const char *name = argv[help], *nearest = commands[0]->name;

	if (!argc)
		return cli_usage_error(NULL, "no command was given");
	if (!strcmp(*argv, "--version"))
		return print_version();
	if (!name)
		return print_help(commands);
	for (; *commands; commands++) {
		if (!strcmp((*commands)->name, name))
			return help ? print_command_help(*commands) : invoke(*commands, argv + 1);
		nearest = nearer(name, nearest, (*commands)->name);
	}
	if (*name == '-')
		return cli_usage_error(NULL, "the command comes first, then %s", name);
	return cli_usage_error(NULL, "unknown command \"%s\" (did you mean %s?)", name, nearest);
}

int cli_main(const struct command *const *commands, int argc, char **argv)
{
	const int status = dispatch(commands, argc, argv);

	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	text_say("cannot write the output: %s", strerror(errno));
	return status ? status : EXIT_FAULT;
}
