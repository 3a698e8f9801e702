#include "agent/agent.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "agent/caches.h"
#include "agent/images.h"
#include "agent/loop.h"
#include "agent/prepare.h"
#include "agent/review.h"
#include "agent/saving.h"
#include "agent/serve.h"
#include "protocol/control.h"
#include "transfer/collect.h"
#include "transfer/finish.h"
#include "transfer/pids.h"
#include "transfer/recover.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	DEFAULT_LISTING_MS = 1000,
	MOST_KERNELS_NAMED = 40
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
	sigaddset(&handled, SIGIO);
	sigaddset(&handled, SIGTERM);
	sigprocmask(SIG_SETMASK, &handled, NULL);
	agent->signal_fd = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
	return agent->signal_fd < 0 || chdir("/") < 0 ? error_errno(err, errno, "cannot start the agent") : 0;
}

static bool all_are_ready(const struct agent *agent)
{
	list_for_each(cache, agent->caches)
		if (!caches_is_ready(cache))
			return false;
	return true;
}

static int prepare(struct agent *agent, struct error *err)
{
	const struct step *step = agent->step;
	const int64_t start = clock_us();
	const int64_t listed_by = step->by_default ? clock_ms() + DEFAULT_LISTING_MS : CLOCK_NEVER;
	char ready[2 * PATH_MAX + 16];

	if (set_up_process(agent, err) < 0 || prepare_begin(agent, err) < 0)
		return -1;
	text_copy(ready, sizeof ready, agent->run.top.path);
	prepare_sysdb(agent, ready, sizeof ready);
	while (child_is_busy(&agent->listing) && agent->phase == AGENT_SERVING && clock_ms() < listed_by)
		loop_turn(agent, listed_by);
	agent->patience_ms -= (clock_us() - start) / 1000;
	prepare_place(agent);
	serve_eagerly(agent);
	while (!all_are_ready(agent) && agent->phase == AGENT_SERVING)
		loop_turn(agent, CLOCK_NEVER);
	if (prepare_check_strict(agent, err) < 0)
		return -1;
	agent->tasks_started = true;
	agent->report.phase_us[PHASE_PREPARE] = clock_us() - start;
	control_send(agent->control_fd, CONTROL_READY, 0, ready);
	return 0;
}

static void start_recovery(struct agent *agent)
{
	if (step_is(agent->step, MODE_PERSIST))
		child_start(&agent->recovery, &(struct child_work){ recover_all, agent->step, sizeof(struct counts),
								    NULL, 0, CLOCK_NEVER, NULL, false });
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

static void name_compiled_kernels(struct agent *agent)
{
	cleanup(buffer_free) struct buffer names = { 0 };
	unsigned count = 0;
	char *rest;

	if (fs_read_file(agent->run.work.fd, COMPILED_FILE, 16 << 20, &names) < 0)
		return;
	for (char *name = strtok_r((char *)names.data, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest))
		if (++count <= MOST_KERNELS_NAMED)
			report_detail(&agent->report, "still had to compile %s", name);
	if (count > MOST_KERNELS_NAMED)
		report_detail(&agent->report, "still had to compile %u more", count - MOST_KERNELS_NAMED);
}

/* Returns whether all was collected by the deadline. */
static bool collect_the_rest(struct agent *agent, int64_t deadline)
{
	images_abandon(agent, deadline);
	/* A process that is left behind would bar the way for our own save. */
	if (agent->report.used)
		child_cancel(&agent->listing, deadline);
	child_release(&agent->listing);
	caches_review_at_end(agent);
	for (loop_turn(agent, 0); !review_is_settled(agent) && clock_ms() < deadline;)
		loop_turn(agent, deadline);
	agent->checkpoint_wanted = true;
	for (saving_advance(agent); saving_is_collecting(agent) && clock_ms() < deadline;)
		loop_turn(agent, deadline);
	return !saving_is_collecting(agent);
}

static void explain_gone(struct agent *agent)
{
	struct report *report = &agent->report;

	report->incomplete = true;
	/* Each failure to save is only a consequence. */
	if (step_is(agent->step, MODE_PERSIST))
		report->notes = (struct notes){ 0 };
	notes_add(&report->notes, NOTE_COMMON_FAULT,
		  "%s was removed while the step ran, so nothing could be warmed or saved after that; keep any rm -rf "
		  "away from it",
		  agent->run.top.path);
}

/* The lists from which finish_clean() works went with the directory. */
static void remove_locks_of_gone(struct agent *agent)
{
	cleanup(names_free) struct names db_dirs = { 0 };

	list_for_each(cache, agent->caches)
		names_add(&db_dirs, cache->dir.path);
	finish_remove_locks(&agent->tmpdirs, &db_dirs);
}

static void finish(struct agent *agent)
{
	const bool reports = agent->phase == AGENT_FINISHING;
	struct report *report = &agent->report;
	int64_t deadline = step_deadline(agent->step);
	const bool in_time = collect_the_rest(agent, deadline);

	if (!in_time) {
		notes_add(&report->notes, NOTE_FAULT, "the new entries are many, so saving goes on after the step");
		report->incomplete = true;
		report_send(report, agent->step, agent->control_fd);
		while (saving_is_collecting(agent))
			loop_turn(agent, CLOCK_NEVER);
		deadline = step_deadline(agent->step);
	}
	while (child_is_busy(&agent->saver) && clock_ms() < deadline)
		loop_turn(agent, deadline);
	child_release(&agent->saver);
	/* From here on nobody would serve an opener. */
	caches_release_all(agent);
	finish_save(agent->step, &agent->run, report, deadline);
	await_recovery(agent, deadline);
	if (agent->watch_error && step_is(agent->step, MODE_PERSIST)) {
		notes_add(&report->notes, NOTE_FAULT,
			  "new cache files go unnoticed without inotify (%s); ask for a higher fs.inotify limit",
			  strerror(agent->watch_error));
		report->incomplete = true;
	}
	if (caches_are_gone(agent))
		explain_gone(agent);
	name_compiled_kernels(agent);
	if (in_time && reports)
		report_send(report, agent->step, agent->control_fd);
}

static bool tasks_live_on(const struct agent *agent)
{
	list_for_each(cache, agent->caches)
		if (proc_is_alive(&cache->root))
			return true;
	return false;
}

void agent_main(const struct step *step, int control_fd)
{
	static struct agent agent;
	struct control_message message;
	struct error err;

	agent.step = step;
	agent.run = RUNDIR_CLOSED;
	agent.caches_dir = DIR_CLOSED;
	agent.control_fd = control_fd;
	agent.signal_fd = agent.inotify_fd = agent.socket_fd = agent.guard_fd = -1;
	agent.mark = (uint32_t)(clock_us() & INT32_MAX) | 1;
	agent.expected_caches = step->tasks;
	agent.patience_ms = (int64_t)step->settings.deadline * 1000;

	if (prepare(&agent, &err) < 0) {
		child_release(&agent.listing);
		if (agent.run.top.fd >= 0)
			finish_clean(step, &agent.run, false);
		control_send(control_fd, CONTROL_FAILED, 0, err.text);
		return;
	}
	agent.forks_at_start = pids_count_forks();
	start_recovery(&agent);
	saving_begin(&agent);
	while (agent.phase == AGENT_SERVING)
		loop_turn(&agent, CLOCK_NEVER);
	finish(&agent);

	/* Tasks that outlive whoever started us keep their directories, which recovery removes later. */
	if (agent.phase == AGENT_ABANDONED && tasks_live_on(&agent))
		return;
	/* Slurm ends what the tasks left running only after the report, and that could make the directories anew. */
	if (agent.phase == AGENT_FINISHING && !agent.clean_asked)
		control_await(control_fd, CONTROL_CLEAN, CLOCK_NEVER, &message);
	if (caches_are_gone(&agent))
		remove_locks_of_gone(&agent);
	/* A program that only looked for records has taken locks unseen. */
	finish_clean(step, &agent.run, agent.report.used || !step->by_default);
	control_send(control_fd, CONTROL_DONE, 0, NULL);
}
