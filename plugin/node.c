#include "node.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "container.h"
#include "decide.h"
#include "job_file.h"
#include "protocol/control.h"
#include "protocol/request.h"
#include "speak.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	NODES_THAT_REFUSE_ALOUD = 5,
	DELIVERY_MS = 250,
	/* Slurm's usual KillWait, and the greatest deadline. */
	OTHER_STEPS_MS = 55000,
	OTHER_STEPS_PAUSE_MS = 10
};

/* slurmstepd serves one step. Its tasks get a copy of this when they are forked. */
static struct {
	struct decision decision;
	int control_fd; /* -1 if there is no agent */
	int mounts[2];	/* the first task's mount namespace goes in at [0], and helpers find it at [1] */
	int job_file_fd;
	uint32_t ended_tasks;
	bool task_was_killed, task_failed;
	int64_t deadline; /* for all that follows the last task's end */
	struct control_message message;
	char host[65];
} node = { .control_fd = -1, .mounts = { -1, -1 }, .job_file_fd = -1 };

static const struct launch *const launch = &node.decision.launch;

void node_begin(spank_t spank, int argc, char **argv, const char *option)
{
	struct error *complaint = &node.decision.complaint;

	decide_step(&node.decision, spank, argc, argv, option);
	if (launch->settings.mode == MODE_OFF)
		return;
	gethostname(node.host, sizeof node.host - 1);
	node.host[strcspn(node.host, ".")] = '\0';
	if (complaint->code)
		return;
	/* The helper starts now, beside Slurm's own preparations, and waits for the first task's namespace. */
	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, node.mounts) < 0)
		error_errno(complaint, errno, "cannot start the helper");
	else
		node.control_fd = launch_helper(launch, "step", node.mounts[1], complaint);
	if (node.control_fd < 0) {
		slurm_info("miopen-cache: %s", complaint->text);
		return;
	}
	complaint->code = 0;
	node.job_file_fd = job_file_hold(launch->job);
}

static int task_number(spank_t spank)
{
	int task = 0;

	spank_get_item(spank, S_TASK_ID, &task);
	return task;
}

void node_share_mounts(spank_t spank)
{
	container_note_root();
	if (node.control_fd < 0 || task_number(spank) != 0)
		return;

	cleanup_close int fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	/* An empty message, too, ends the helper's wait. */
	if (control_send_fd(node.mounts[0], fd) < 0)
		send(node.mounts[0], "", 1, MSG_DONTWAIT);
}

/* Returns NULL, or why this task has no cache. */
static const char *await_cache(unsigned task)
{
	if (node.control_fd < 0)
		return node.decision.complaint.text;
	if (control_receive(node.control_fd, MSG_PEEK, launch_deadline(launch), &node.message, NULL) < 0)
		return errno == ETIMEDOUT ? "the cache's agent did not get ready in time"
					  : "the cache's helper ended before it was ready";
	if (node.message.type != CONTROL_READY)
		return node.message.text;
	control_send(node.control_fd, CONTROL_TASK, task, NULL);
	return NULL;
}

static void give_cache(spank_t spank, unsigned task)
{
	const struct environment environment = decide_environment(spank);
	struct offer offer = offer_parse(node.message.text);
	char **variables = NULL, name[16];

	if (offer.shim && !container_can_load(spank, offer.shim))
		offer.shim = NULL;
	environment_export(&environment, &offer, task);
	text_format(name, sizeof name, "%u", task);
	if (offer.warms_caches && spank_get_item(spank, S_JOB_ENV, &variables) == ESPANK_SUCCESS &&
	    request_cache(offer.run, name, variables) < 0 && offer.is_strict)
		environment_need_shim(&environment, offer.run);
}

void node_start_task(spank_t spank)
{
	if (launch->settings.mode == MODE_OFF)
		return;

	const bool strict = launch->settings.mode == MODE_STRICT;
	const unsigned task = (unsigned)task_number(spank);
	const char *failure = await_cache(task);
	if (!failure) {
		give_cache(spank, task);
		return;
	}

	/* A wrong setting is the same on all nodes. */
	const bool is_local = node.mounts[0] >= 0 && !strict;
	if (!task && !launch->by_default && (is_local || launch->node < (strict ? NODES_THAT_REFUSE_ALOUD : 1)))
		control_say_failed(node.host, failure, strict);
	/* Slurm would ignore an error from an optional plugin. */
	if (strict)
		_exit(1);
}

/* A cancelled job's batch step may end before the steps that used the cache. */
static bool job_used_no_cache(void)
{
	return !job_file_is_held(launch->job, node.job_file_fd) && job_file_shows_no_use(launch->job);
}

static void say_unused(void)
{
	control_say_unused(node.host);
}

static void say_silent(void)
{
	control_say_silent(node.host);
}

static void say_lines(void)
{
	control_say_report(&node.message);
}

static void say_report(void)
{
	const struct decision *decision = &node.decision;
	const bool used = node.message.number != 0;

	if (used)
		job_file_set_used(launch->job);
	if (*node.message.text) {
		speak_briefly(say_lines);
		/* srun stops reading as soon as it hears of a killed task, and would drop a report on its way. */
		if (node.task_was_killed && !decision->is_batch)
			clock_sleep(DELIVERY_MS);
	} else if (!used && !node.task_failed && !launch->node && !launch->by_default &&
		   launch->settings.report != REPORT_QUIET &&
		   (decision->is_batch ? job_used_no_cache() : decision->has_own_option)) {
		speak_briefly(say_unused);
	}
}

/* All that it needs is in the run directory. */
static void finish_without_agent(void)
{
	struct error err;
	cleanup_close int fd = launch_helper(launch, "finish", node.mounts[1], &err);

	if (fd >= 0 && control_await(fd, CONTROL_REPORT, node.deadline, &node.message) == 0)
		say_report();
	else if (!launch->by_default)
		speak_briefly(say_silent);
}

void node_end_task(spank_t spank)
{
	int status = 0;

	spank_get_item(spank, S_TASK_EXIT_STATUS, &status);
	node.task_was_killed |= WIFSIGNALED(status);
	node.task_failed |= status != 0;
	if (node.control_fd < 0 || ++node.ended_tasks != launch->tasks)
		return;
	node.deadline = launch_deadline(launch);
	/* The tasks only peeked at the agent's first message. Without it they had no cache, and there is no report. */
	if (control_receive(node.control_fd, 0, 0, &node.message, NULL) < 0 || node.message.type != CONTROL_READY) {
		if (node.message.type == CONTROL_FAILED)
			slurm_info("miopen-cache: job %u: the agent found no place for its caches, or refused",
				   launch->job);
		node.deadline = 0;
		return;
	}
	control_send(node.control_fd, CONTROL_FINISH, 0, NULL);
	if (control_await(node.control_fd, CONTROL_REPORT, node.deadline, &node.message) == 0)
		say_report();
	else if (errno != ETIMEDOUT)
		finish_without_agent();
	else if (!launch->by_default)
		speak_briefly(say_silent);
}

/* A private /tmp goes with the extern step, which a cancelled job ends first. As it waits only while another step
 * lives, it brings the node no nearer to draining. */
static void await_other_steps(void)
{
	const int64_t deadline = clock_ms() + OTHER_STEPS_MS;

	while (job_file_is_held(launch->job, -1) && clock_ms() < deadline)
		clock_sleep(OTHER_STEPS_PAUSE_MS);
}

void node_end(void)
{
	if (node.decision.is_extern)
		await_other_steps();
	if (node.control_fd < 0)
		return;
	/* An agent that takes longer, or never served a task, cleans up by itself once the socket is closed. */
	if (node.deadline && control_send(node.control_fd, CONTROL_CLEAN, 0, NULL) == 0)
		control_await(node.control_fd, CONTROL_DONE, node.deadline, &node.message);
	close_fd(&node.control_fd);
	close_fd(&node.mounts[0]);
	close_fd(&node.mounts[1]);
	close_fd(&node.job_file_fd);
}

void node_end_job(spank_t spank, int argc, char **argv)
{
	struct error err;
	uint32_t job = 0;

	spank_get_item(spank, S_JOB_ID, &job);
	if (!job_file_remove(job))
		return;

	cleanup_close int fd = decide_epilog(&node.decision.launch, spank, argc, argv, &err) < 0
				       ? -1
				       : launch_helper(launch, "epilog", -1, &err);
	if (fd < 0)
		slurm_info("miopen-cache: job %u: %s", job, err.text);
	else
		control_await(fd, CONTROL_DONE, launch_deadline(launch), &node.message);
}
