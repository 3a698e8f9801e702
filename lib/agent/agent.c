#include "agent/agent.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "agent/calls.h"
#include "agent/clients.h"
#include "agent/fetches.h"
#include "agent/loop.h"
#include "agent/prepare.h"
#include "agent/remarks.h"
#include "agent/rounds.h"
#include "agent/sharing.h"
#include "agent/task_caches.h"
#include "node/preload.h"
#include "node/tasks.h"
#include "protocol/control.h"
#include "transfer/finish.h"
#include "transfer/recover.h"
#include "transfer/usage.h"
#include "util/clock.h"
#include "util/process.h"

enum {
	/* For a program that is being started to load the shim, before that goes. */
	LOADING_MS = 3000,
	LINGER_PAUSE_MS = 200
};

static int set_up_process(struct agent *agent, struct error *err)
{
	static const int ignored[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGUSR1, SIGUSR2, SIGTSTP, SIGXFSZ };
	struct rlimit files;
	sigset_t handled;

	prctl(PR_SET_NAME, "miopen-agent");
	umask(077);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	for (size_t i = 0; i < COUNT_OF(ignored); i++)
		signal(ignored[i], SIG_IGN);
	sigemptyset(&handled);
	sigaddset(&handled, SIGTERM);
	sigprocmask(SIG_SETMASK, &handled, NULL);
	agent->signal_fd = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
	return agent->signal_fd < 0 || chdir("/") < 0 ? error_errno(err, errno, "cannot start the agent") : 0;
}

static int prepare(struct agent *agent, struct error *err)
{
	const int64_t start = clock_us();
	char offer[3 * PATH_MAX + 16];

	if (set_up_process(agent, err) < 0 || prepare_step(agent, offer, sizeof offer, err) < 0)
		return -1;
	tasks_remember_starter(&agent->run, agent->control_fd);
	agent->report.phase_us[PHASE_PREPARE] = clock_us() - start;
	control_send(agent->control_fd, CONTROL_READY, 0, offer);
	return 0;
}

static void start_recovery(struct agent *agent)
{
	if (step_is(agent->step, MODE_PERSIST))
		child_start(&agent->recovery, &(struct child_work){ .run = recover_all,
								    .argument = agent->step,
								    .result_size = sizeof(struct counts),
								    .deadline = CLOCK_NEVER });
}

static void await_recovery(struct agent *agent, int64_t deadline)
{
	struct error err;

	if (!child_is_busy(&agent->recovery))
		return;
	/* It goes on without us, so a step that did not ask for the cache need not wait. */
	agent->recovery.deadline = agent->step->by_default && !agent->report.used ? 0 : deadline;
	if (child_wait(&agent->recovery, &err) == 0)
		agent->report.recovered = *(struct counts *)child_result(&agent->recovery);
	child_release(&agent->recovery);
}

/* Lets the processes that have ended hand in their results. Those that still wait go on without us. */
static void settle(struct agent *agent, int64_t deadline)
{
	const int64_t half_time = (clock_ms() + deadline) / 2;

	calls_stop(agent);
	sharing_stop(agent);
	fetches_abandon(agent);
	while (child_is_busy(&agent->round) && clock_ms() < half_time)
		loop_turn(agent, half_time);
	rounds_cancel(agent);
	list_for_each(client, agent->clients) {
		if (client->stage == STAGE_GREETING)
			child_release(&client->child);
		clients_tell(agent, client, EVENT_DISMISSED);
	}
	agent->workload.has_news = false;
	clients_notice_exits(agent);
	loop_turn(agent, 0);
	while (clients_are_busy(agent) && clock_ms() < deadline)
		loop_turn(agent, deadline);
	rounds_cancel(agent);
}

static void finish(struct agent *agent)
{
	const struct step *step = agent->step;
	struct report *report = &agent->report;
	int64_t deadline = step_deadline(step);
	bool reports = agent->phase == AGENT_FINISHING;

	settle(agent, deadline);
	if (finish_collect(step, &agent->run, report, deadline) == FINISH_LATE) {
		notes_add(&report->notes, NOTE_FAULT, "the new entries are many, so saving goes on after the step");
		report->incomplete = true;
		if (reports)
			report_send(report, step, agent->control_fd);
		reports = false;
		finish_collect(step, &agent->run, report, CLOCK_NEVER);
		deadline = step_deadline(step);
	}
	report->used |= report->tally.compiled > 0;
	task_caches_return(agent, deadline);
	while (sharing_is_busy(agent) && clock_ms() < deadline)
		loop_turn(agent, deadline);
	sharing_abandon(agent);
	finish_save(step, &agent->run, report, deadline);
	await_recovery(agent, deadline);
	remarks_add(agent, deadline);
	usage_record(step, &agent->run, report, !step->node && report->used);
	if (reports)
		report_send(report, step, agent->control_fd);
}

static bool is_still_needed(const struct agent *agent)
{
	const bool starter_listens = poll(&(struct pollfd){ .fd = agent->control_fd }, 1, 0) == 0;

	return starter_listens || tasks_live_on(&agent->run) || process_any_lives(&agent->run);
}

static void outwait_processes(const struct rundir *run)
{
	while (process_any_lives(run))
		clock_sleep(LINGER_PAUSE_MS);
}

/* Nobody ends what a program outside Slurm leaves running. A fork waits for that, and cleans up. */
static int start_lingering(struct agent *agent)
{
	const struct step *step = agent->step;
	const pid_t pid = fork();

	if (pid)
		return pid < 0 ? -1 : 0;
	process_close_others((int[]){ RUNDIR_FDS(&agent->run), agent->run.lock_fd }, 5);
	outwait_processes(&agent->run);
	preload_retire(&agent->run);
	if (preload_may_be_loading(&agent->run))
		clock_sleep(LOADING_MS);
	outwait_processes(&agent->run);
	finish_collect(step, &agent->run, &agent->report, CLOCK_NEVER);
	finish_save(step, &agent->run, &agent->report, step_deadline(step));
	finish_clean(step, &agent->run);
	_exit(0);
}

static void clean_up(struct agent *agent)
{
	bool must_linger = agent->step->owns_job && process_any_lives(&agent->run);

	if (agent->step->owns_job && !must_linger) {
		preload_retire(&agent->run);
		must_linger = preload_may_be_loading(&agent->run);
	}
	if (!must_linger || start_lingering(agent) < 0)
		finish_clean(agent->step, &agent->run);
}

void agent_main(const struct step *step, int control_fd)
{
	static struct agent agent;
	struct control_message message;
	struct error err;

	agent.step = step;
	agent.run = RUNDIR_CLOSED;
	agent.control_fd = control_fd;
	agent.signal_fd = agent.watch_fd = agent.socket_fd = -1;
	if (prepare(&agent, &err) < 0) {
		if (agent.run.top.fd >= 0)
			finish_clean(step, &agent.run);
		control_send(control_fd, CONTROL_FAILED, 0, err.text);
		return;
	}
	sharing_begin(&agent);
	start_recovery(&agent);
	while (agent.phase == AGENT_SERVING)
		loop_turn(&agent, CLOCK_NEVER);
	finish(&agent);

	/* A step that goes on without us keeps its directories, which recovery removes later. */
	if (agent.phase == AGENT_ABANDONED && is_still_needed(&agent))
		return;
	/* Slurm ends what the tasks left running only after the report, and that could make the directories anew. */
	if (agent.phase == AGENT_FINISHING && !agent.clean_asked)
		control_await(control_fd, CONTROL_CLEAN, CLOCK_NEVER, &message);
	clean_up(&agent);
	control_send(control_fd, CONTROL_DONE, 0, NULL);
}
