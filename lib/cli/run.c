/* miopen-cache run: plays slurmstepd's part for one task. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "agent/agent.h"
#include "cli/commands.h"
#include "miopen/variables.h"
#include "protocol/control.h"
#include "protocol/environment.h"
#include "protocol/request.h"
#include "transfer/recover.h"
#include "util/process.h"
#include "util/text.h"

struct session {
	struct step step;
	pid_t agent;
	int control_fd;
	struct control_message message;
};

static int start_agent(struct session *session, struct error *err)
{
	int pair[2];

	if (control_open(pair) < 0)
		return error_errno(err, errno, "cannot start the agent");
	/* Our caller may have closed a standard descriptor, and the program must find it so. */
	for (size_t i = 0; i < COUNT_OF(pair); i++) {
		cleanup_close int low = pair[i];

		pair[i] = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	}
	session->control_fd = pair[0];
	session->agent = fork();
	if (!session->agent) {
		setsid();
		process_close_others((int[]){ pair[1], session->step.observer_fd }, 2);
		process_silence();
		process_reset_signals();
		agent_main(&session->step, pair[1]);
		_exit(0);
	}
	close_fd(&pair[1]);
	return session->agent < 0 ? error_errno(err, errno, "cannot start the agent") : 0;
}

static int prepare(struct session *session, const struct invocation *invocation, struct error *err)
{
	struct step *step = &session->step;
	struct control_message *message = &session->message;

	if (invocation->site_error.code) {
		*err = invocation->site_error;
		return -1;
	}
	if (step_is(step, MODE_STRICT) && !step->settings.shim && variables_is_on(getenv("MIOPEN_DISABLE_CACHE")))
		return error_set(err, EINVAL, "MIOPEN_DISABLE_CACHE is set; unset it");
	if (start_agent(session, err) < 0)
		return -1;
	if (control_receive(session->control_fd, 0, step_deadline(step) + CONTROL_GRACE_MS, message, NULL) < 0)
		return error_errno(err, errno, "the cache's agent did not start");
	return message->type == CONTROL_READY ? 0 : error_set(err, EIO, "%s", message->text);
}

/* What the terminal sends reaches the program by itself. */
static int wait_and_forward(pid_t program, const sigset_t *signals)
{
	siginfo_t info;
	int status;

	while (waitpid(program, &status, WNOHANG) != program)
		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD && info.si_pid != program &&
		    (info.si_code <= 0 || (info.si_signo == SIGHUP && getsid(0) == getpid())))
			kill(program, info.si_signo);
	return status;
}

static int run_program(struct session *session, char **argv)
{
	static const int left_alone[] = { SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT };
	struct sigaction on_child;
	sigset_t signals, before;

	sigfillset(&signals);
	for (size_t i = 0; i < COUNT_OF(left_alone); i++)
		sigdelset(&signals, left_alone[i]);
	sigprocmask(SIG_BLOCK, &signals, &before);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &on_child);

	const pid_t program = fork();
	if (program < 0) {
		text_say("cannot run %s: %s", *argv, strerror(errno));
		return W_EXITCODE(126, 0);
	}
	if (program)
		return wait_and_forward(program, &signals);
	sigaction(SIGCHLD, &on_child, NULL);
	sigprocmask(SIG_SETMASK, &before, NULL);
	control_send(session->control_fd, CONTROL_TASK, 0, NULL);
	const struct offer offer = offer_parse(session->message.text);

	environment_export(&environment_of_process, &offer, 0);
	if (offer.warms_caches && request_cache(offer.run, "0", environ) < 0 && offer.is_strict)
		environment_need_shim(&environment_of_process, offer.run);
	cli_exec(argv);
}

static void finish(struct session *session, bool expected_use)
{
	static struct report report;
	const struct step *step = &session->step;
	const int64_t deadline = step_deadline(step) + CONTROL_GRACE_MS;
	struct control_message *message = &session->message;

	control_send(session->control_fd, CONTROL_FINISH, 0, NULL);
	if (control_await(session->control_fd, CONTROL_REPORT, deadline, message) == 0) {
		if (!message->number && !*message->text && expected_use && step->settings.report != REPORT_QUIET)
			control_say_unused(step->host);
		control_say_report(message);
		control_send(session->control_fd, CONTROL_CLEAN, 0, NULL);
		if (control_await(session->control_fd, CONTROL_DONE, deadline + CONTROL_GRACE_MS, message) == 0)
			waitpid(session->agent, NULL, 0);
	} else if (errno == ETIMEDOUT) {
		control_say_silent(step->host);
	} else {
		recover_step(step, &report);
		report_format(&report, step, message->text, sizeof message->text);
		control_say_report(message);
	}
}

/* Ends as the program did, so that a shell's loop stops on an interrupt. */
static int pass_on(int status)
{
	sigset_t only;

	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}

static uint64_t slurm_number(const char *variable)
{
	const char *text = getenv(variable);
	uint64_t number;

	return text && text_to_number(text, &number) ? number : 0;
}

static int run_main(const struct invocation *invocation)
{
	static struct session session = { .step = { .name = "run", .nodes = 1, .tasks = 1, .owns_job = true } };
	struct step *step = &session.step;
	struct error err;

	if (!invocation->operand_count)
		return cli_usage_error(&command_run, "name the program to run, after --");
	if (!invocation->site_error.code && settings_check(&invocation->settings, &err) < 0)
		return cli_usage_error(&command_run, "%s", err.text);
	step->settings = invocation->settings;
	step->context = invocation->context;
	step->observer_fd = invocation->observer_fd;
	if (step->settings.source[KEY_MODE] == FROM_DEFAULT)
		step->settings.mode = MODE_PERSIST;
	text_format(step->job, sizeof step->job, "r%.12s", fs_random_name().text);
	step_identify(step);
	/* Under srun, each task is a run of its own. */
	step_set_crowd(step, slurm_number("SLURM_STEP_NUM_TASKS"), slurm_number("SLURM_PROCID"),
		       slurm_number("SLURM_ARRAY_TASK_COUNT"));
	environment_withdraw(&environment_of_process);
	text_copy(step->own_records, sizeof step->own_records, getenv(DB_VARIABLE) ?: "");
	if (step_is(step, MODE_OFF))
		cli_exec(invocation->operands);
	if (prepare(&session, invocation, &err) < 0) {
		control_say_failed(step->host, err.text, step_is(step, MODE_STRICT));
		if (step_is(step, MODE_STRICT))
			return EXIT_FAULT;
		/* The program would inherit a child that it does not know. */
		if (session.message.type == CONTROL_FAILED)
			waitpid(session.agent, NULL, 0);
		cli_exec(invocation->operands);
	}
	const int status = run_program(&session, invocation->operands);
	finish(&session, status == 0);
	return pass_on(status);
}

static const struct flag flags[] = {
	{ "mode", "MODE", "off, isolate, readonly, strict or persist (the default)" },
	{ "seed", "PATH", "read-only stores beneath the store, separated by ':'" },
	{ "sysdb", "DIR", "a MIOpen system directory to stage; needs --library" },
	{ "library", "LIB", "the libMIOpen in use, for programs that run without the shim" },
	{ "checkpoint", "TIME", "the longest that an entry waits to be saved (default: 5m; 0 for the end)" },
	{ "share", "WITH", "who gets new entries while they run: all (the default), node or none" },
	{ "shim", "on|off", "off puts nothing into LD_PRELOAD" },
	{ "report", "LEVEL", "quiet, summary (the default) or verbose" },
	FLAGS_END,
};

const struct command command_run = {
	.name = "run",
	.summary = "run a program on a private cache, warmed from the store and saved to it",
	.operands = "-- PROGRAM [ARGUMENT]...",
	.description = "Does for one program what --miopen-cache does for a Slurm step, without Slurm or root.\n"
		       "Signals, standard input and the exit status pass through.\n",
	.examples = "  miopen-cache run -- python train.py\n"
		    "  miopen-cache run --mode readonly --store /project/p42/miopen-cache -- ./eval\n",
	.flags = flags,
	.runs_program = true,
	.main = run_main,
};
