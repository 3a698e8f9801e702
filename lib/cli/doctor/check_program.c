/* Runs a program on a cache that saves nothing, passes its output on, and watches it. */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/commands.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/messages.h"
#include "cli/show.h"
#include "miopen/variables.h"
#include "transfer/process.h"

enum {
	STREAMS = 2,
	PAUSE_MS = 20,
	/* A process that the program left behind may write for ever. */
	MOST_LAST_READS = 64
};

struct trial {
	struct pollfd from[STREAMS];
	int to[STREAMS];
	struct messages messages[STREAMS];
	pid_t pid;
	int hellos_fd;
};

__attribute__((noreturn)) static void be_program(const struct invocation *invocation, int pipes[STREAMS][2],
						 int hellos_fd)
{
	static struct invocation run;
	struct error err;

	run = *invocation;
	run.command = &command_run;
	run.observer_fd = hellos_fd;
	settings_set(&run.settings, KEY_MODE, "readonly", FROM_OPTION, NULL, &err);
	/* The report tells what no hello can, such as a program that lacks the shim. */
	if (run.settings.report == REPORT_QUIET)
		run.settings.report = REPORT_SUMMARY;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(pipes[0][1], STDOUT_FILENO);
	dup2(pipes[1][1], STDERR_FILENO);
	_exit(command_run.main(&run));
}

static pid_t start(struct trial *trial, const struct invocation *invocation)
{
	int pipes[STREAMS][2] = { { -1, -1 }, { -1, -1 } };
	pid_t pid = -1;

	signal(SIGCHLD, SIG_DFL);
	if (pipe2(pipes[0], O_CLOEXEC) == 0 && pipe2(pipes[1], O_CLOEXEC) == 0 && !(pid = fork()))
		be_program(invocation, pipes, trial->hellos_fd);
	for (size_t i = 0; i < STREAMS; i++) {
		close_fd(&pipes[i][1]);
		trial->from[i] = (struct pollfd){ .fd = pipes[i][0], .events = POLLIN, .revents = 0 };
	}
	return pid;
}

static void pass_on(int fd, const uint8_t *data, size_t size)
{
	for (ssize_t written = 0; size && written >= 0; data += written, size -= (size_t)written)
		if ((written = write(fd, data, size)) < 0)
			return;
}

/* Returns whether there was anything to read. */
static bool relay(struct trial *trial, int timeout)
{
	static uint8_t piece[64 << 10];

	if (poll(trial->from, STREAMS, timeout) <= 0)
		return false;
	for (size_t i = 0; i < STREAMS; i++) {
		const ssize_t got = trial->from[i].revents ? read(trial->from[i].fd, piece, sizeof piece) : -1;

		if (!got)
			close_fd(&trial->from[i].fd);
		if (got > 0) {
			pass_on(trial->to[i], piece, (size_t)got);
			messages_feed(&trial->messages[i], (struct bytes){ piece, (size_t)got });
		}
	}
	return true;
}

static int follow(struct trial *trial)
{
	int status = 0;

	while (!waitpid(trial->pid, &status, WNOHANG))
		relay(trial, PAUSE_MS);
	for (int reads = 0; reads < MOST_LAST_READS && relay(trial, 0);)
		reads++;
	return status;
}

/* Findings with the same text count once, so a thousand like processes give one of each. */
static void tell_hello(struct findings *findings, const struct process_record *record)
{
	const struct profile *profile = &record->profile;
	const struct bytes words = process_words(&record->hello);
	const char *named = variables_get(words, SYSTEM_VARIABLE);
	struct context context;

	if (!profile->is_known) {
		findings_remedy(findings_add(findings, LEVEL_FAULT, "program",
					     "it loads %s, but the cache cannot tell its build or its settings",
					     record->hello.library),
				"see the cause in the report above");
		return;
	}
	findings_add(findings, LEVEL_OK, "program", "it loads %s, which is %s", record->hello.library,
		     show_build(&profile->build, BUILD_ID_SIZE).text);
	check_system_directory(findings, named ? named : "", named && *named,
			       profile->circumstances.has_system_find_db);
	check_variables(findings, words);
	/* A missing system database has just got a finding of its own. */
	context_of(&context, words, (struct circumstances){ .has_system_find_db = true });
	check_context(findings, &context);
}

static void tell_hellos(struct findings *findings, const struct trial *trial, int status)
{
	static struct process_record record;
	bool any = messages_have_program_without_shim(&trial->messages[1]);

	for (uint64_t at = 0; fs_read_at(trial->hellos_fd, &record, sizeof record, at) == sizeof record;
	     at += sizeof record) {
		/* The agent wrote such a hello itself, before any program ran. */
		if (record.hello.flags & HELLO_WITHOUT_SHIM)
			continue;
		tell_hello(findings, &record);
		any = true;
	}
	/* A program that failed has another finding, and may never have come as far as MIOpen. */
	if (!any && !status)
		findings_remedy(
			findings_add(findings, LEVEL_WARNING, "program", "no process was seen to use MIOpen"),
			"give a program that runs a convolution; on a cluster, put srun before miopen-cache doctor");
}

static void tell_end(struct findings *findings, const char *program, int status)
{
	const char *remedy =
		"see its output above; to rule the cache out, try it under miopen-cache run --mode isolate";

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
		findings_add(findings, LEVEL_OK, "program", "%s was interrupted", program);
	else if (WIFSIGNALED(status))
		findings_remedy(findings_add(findings, LEVEL_FAULT, "program", "%s was ended by signal %d", program,
					     WTERMSIG(status)),
				"%s", remedy);
	else if (WEXITSTATUS(status))
		findings_remedy(findings_add(findings, LEVEL_FAULT, "program", "%s exited with status %d", program,
					     WEXITSTATUS(status)),
				"%s", remedy);
	else
		findings_add(findings, LEVEL_OK, "program", "%s exited with status 0", program);
}

void check_program(struct findings *findings, const struct invocation *invocation, bool aside)
{
	static struct trial trial;

	trial = (struct trial){ .to = { aside ? STDERR_FILENO : STDOUT_FILENO, STDERR_FILENO },
				.hellos_fd = (int)syscall(SYS_memfd_create, "hellos", 1) };
	trial.pid = start(&trial, invocation);
	if (trial.pid < 0) {
		findings_remedy(findings_add(findings, LEVEL_FAULT, "program", "cannot start %s: %s",
					     *invocation->operands, strerror(errno)),
				"check your limits on processes and open files");
	} else {
		/* Ctrl-C ends a long program, and the findings still come. */
		const sighandler_t on_interrupt = signal(SIGINT, SIG_IGN);
		const int status = follow(&trial);

		signal(SIGINT, on_interrupt);
		tell_hellos(findings, &trial, status);
		tell_end(findings, *invocation->operands, status);
	}
	for (size_t i = 0; i < STREAMS; i++) {
		messages_explain(&trial.messages[i], findings);
		close_fd(&trial.from[i].fd);
	}
}
