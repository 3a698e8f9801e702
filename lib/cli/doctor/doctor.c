/* miopen-cache doctor: checks all that the cache depends on, or explains a job's log. */
#include "cli/commands.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/messages.h"
#include "cli/scope.h"
#include "node/child.h"
#include "util/clock.h"
#include "util/text.h"

/* Each runs in a child, as it may hang with a file system. */
static const struct examination {
	const char *check, *subject;
	void (*run)(struct findings *findings, const struct invocation *invocation);
	enum key key; /* that names the subject's path, or KEY_COUNT */
} examinations[] = {
	{ .check = "config", .subject = "the configuration", .run = check_config, .key = KEY_CONFIG },
	{ .check = "plugin", .subject = "Slurm's files or sinfo", .run = check_plugin, .key = KEY_COUNT },
	{ .check = "store", .subject = "the store", .run = check_store, .key = KEY_STORE },
	{ .check = "seed", .subject = "a seed, the library or sysdb", .run = check_sources, .key = KEY_COUNT },
	{ .check = "local", .subject = "the local directory", .run = check_local, .key = KEY_LOCAL },
	{ .check = "shim", .subject = "the shim's directory", .run = check_shim, .key = KEY_LOCAL },
	{ .check = "locks", .subject = "the temporary directory", .run = check_locks, .key = KEY_COUNT },
	{ .check = "system", .subject = "MIOpen's system directory", .run = check_system, .key = KEY_COUNT },
	{ .check = "tunings", .subject = "a directory with your own records", .run = check_tunings, .key = KEY_COUNT },
	{ .check = "variables",
	  .subject = "a directory that MIOpen's variables name",
	  .run = check_environment,
	  .key = KEY_COUNT },
};

struct inquiry {
	const struct examination *examination;
	const struct invocation *invocation;
};

static int run_inquiry(const void *argument, void *findings, struct error *err)
{
	const struct inquiry *inquiry = argument;

	(void)err;
	inquiry->examination->run(findings, inquiry->invocation);
	return 0;
}

static void tell_failure(struct findings *findings, const struct inquiry *inquiry, const struct error *err)
{
	const struct examination *examination = inquiry->examination;
	const struct settings *settings = &inquiry->invocation->settings;
	char path[PATH_MAX] = "";

	if (examination->key != KEY_COUNT)
		settings_format(settings, examination->key, path);
	if (err->code == ETIMEDOUT)
		findings_remedy(findings_add(findings, LEVEL_FAULT, examination->check,
					     "%s%s%s did not answer within %s", examination->subject, *path ? " " : "",
					     path, text_count(settings->deadline, "second").text),
				"tell the administrators of that file system; jobs run cold meanwhile");
	else
		findings_remedy(findings_add(findings, LEVEL_FAULT, examination->check, "cannot check %s: %s",
					     examination->subject, err->text),
				"check your limits on processes and memory, and try again");
}

/* All at once, so that one deadline covers them. */
static void examine_machine(struct findings *findings, const struct invocation *invocation)
{
	const int64_t deadline = clock_ms() + (int64_t)invocation->settings.deadline * 1000;
	struct child children[COUNT_OF(examinations)];
	struct inquiry inquiries[COUNT_OF(examinations)];
	struct error err;

	for (size_t i = 0; i < COUNT_OF(examinations); i++) {
		inquiries[i] = (struct inquiry){ &examinations[i], invocation };
		child_start(&children[i], &(struct child_work){ .run = run_inquiry,
								.argument = &inquiries[i],
								.result_size = sizeof *findings,
								.deadline = deadline,
								.ends_with_parent = true });
	}
	for (size_t i = 0; i < COUNT_OF(examinations); i++) {
		const int result = child_wait(&children[i], &err);

		findings_merge(findings, child_result(&children[i]));
		if (result < 0)
			tell_failure(findings, &inquiries[i], &err);
		child_release(&children[i]);
	}
}

static int examine_log(struct findings *findings, const char *path)
{
	static struct messages messages;
	static uint8_t piece[64 << 10];
	cleanup_close int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC) : dup(STDIN_FILENO);
	ssize_t got = -1;

	for (bool first = true; fd >= 0 && (got = read(fd, piece, sizeof piece)) > 0; first = false) {
		if (first && got > 1 && piece[0] == 0x1f && piece[1] == 0x8b) {
			text_say("%s is compressed; use zcat FILE | miopen-cache doctor --log -", path);
			return -1;
		}
		messages_feed(&messages, (struct bytes){ piece, (size_t)got });
	}
	if (got < 0) {
		text_say("cannot read %s: %s", path, strerror(errno));
		return -1;
	}
	if (!messages_explain(&messages, findings))
		findings_add(findings, LEVEL_OK, "log", "%s has no message that is known here, in %s", path,
			     text_count(messages.lines, "line").text);
	return 0;
}

static int doctor_main(const struct invocation *invocation)
{
	static struct findings findings;
	const char *log = cli_flag(invocation, "log");
	const bool in_json = cli_flag(invocation, "json") != NULL;

	if (log && examine_log(&findings, log) < 0)
		return EXIT_FAULT;
	if (!log || invocation->operand_count)
		examine_machine(&findings, invocation);
	if (invocation->operand_count)
		check_program(&findings, invocation, in_json);
	if (in_json)
		findings_print_json(&findings, &(struct json){ .stream = stdout });
	else
		findings_print(&findings);
	return findings.of_level[LEVEL_FAULT] ? EXIT_FAULT : 0;
}

static const struct flag flags[] = {
	{ "log", "FILE", "only explain the messages in this job's log; - for standard input" },
	FLAG_JSON,
	FLAGS_END,
};

const struct command command_doctor = {
	.name = "doctor",
	.summary = "check the set-up, a program or a job's log, and give remedies",
	.operands = "[-- PROGRAM [ARGUMENT]...]",
	.description =
		"Checks the configuration, the plugin against the installed Slurm, the store, local space, the\n"
		"shim, the system's databases and MIOpen's variables, and looks for tunings that could be imported.\n"
		"A PROGRAM is then run in readonly mode, to tell which libMIOpen it loads, under which settings,\n"
		"and what its messages mean.\n",
	.examples = "  miopen-cache doctor\n"
		    "  srun --gpus 1 miopen-cache doctor -- python train.py\n"
		    "  miopen-cache doctor --log slurm-81234.out\n",
	.flags = flags,
	.runs_program = true,
	.main = doctor_main,
};
