#include "agent/clients.h"

#include "agent/answer.h"
#include "agent/catch_up.h"
#include "agent/fetches.h"
#include "transfer/results.h"
#include "transfer/stock.h"
#include "util/clock.h"
#include "util/text.h"

#include <sys/inotify.h>

enum {
	MOST_RESTING = 64
};

struct client *clients_find(const struct agent *agent, const char *name)
{
	list_for_each(client, agent->clients)
		if (!strcmp(client->name, name))
			return client;
	return NULL;
}

static void start_child_for(struct agent *agent, struct client *client, struct child *child, struct child_work work)
{
	const struct greet_request request = {
		.step = agent->step, .run = &agent->run, .process = client->name, .fds = client->fds
	};
	int keep[1 + HELLO_FDS] = { agent->step->observer_fd };

	memcpy(keep + 1, client->fds, sizeof client->fds);
	work.argument = &request;
	work.rundir = &agent->run;
	work.keep = keep;
	work.keep_count = COUNT_OF(keep);
	work.deadline = step_deadline(agent->step);
	work.ends_with_parent = true;
	child_start(child, &work);
}

/* The kernel tells when the last mapping of the hello has gone. */
static void watch(struct agent *agent, const char *name)
{
	cleanup_dir struct dir inbox = DIR_CLOSED;
	char path[PATH_MAX];
	struct error err;

	if (agent->watch_fd < 0) {
		agent->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
		agent->is_unwatched |= dir_make_at(&inbox, &agent->run.work, INBOX_DIR, &err) < 0 ||
				       inotify_add_watch(agent->watch_fd, inbox.path, IN_MOVED_TO) < 0;
	}
	text_format(path, sizeof path, "%s/" PROCESSES_DIR "/%s/" HELLO_FILE, agent->run.top.path, name);
	agent->is_unwatched |= inotify_add_watch(agent->watch_fd, path, IN_CLOSE_WRITE | IN_DONT_FOLLOW) < 0;
}

void clients_add(struct agent *agent, const char *name, int *fd, int fds[HELLO_FDS])
{
	struct client *client = malloc(sizeof *client);

	if (!client)
		return;
	*client = (struct client){
		.next = agent->clients, .fd = take_fd(fd), .deadline = step_deadline(agent->step), .round_index = -1
	};
	text_copy(client->name, sizeof client->name, name);
	for (size_t i = 0; i < HELLO_FDS; i++)
		client->fds[i] = take_fd(&fds[i]);
	agent->clients = client;
	start_child_for(agent, client, &client->child,
			(struct child_work){ .run = greet_process, .result_size = sizeof(struct greet_result) });
	watch(agent, name);
}

void clients_start_return(struct agent *agent, struct client *client, struct child *child)
{
	start_child_for(agent, client, child, (struct child_work){ .run = results_return });
}

bool clients_reap_return(struct agent *agent, struct child *child)
{
	struct error err;
	const enum child_state outcome = child_check(child, &err);

	if (outcome == CHILD_FAILED)
		notes_add(&agent->report.notes, NOTE_COMMON_FAULT,
			  "could not add a tuning's results to your " DB_VARIABLE ": %s", err.text);
	if (outcome != CHILD_RUNNING)
		child_release(child);
	return outcome != CHILD_RUNNING;
}

static void close_hello_fds(struct client *client, bool keeps_records)
{
	for (size_t i = 0; i < HELLO_FDS; i++)
		if (!keeps_records || (i != FD_USER_NAMESPACE && i != FD_TASK_RECORDS && i != FD_NAMED_RECORDS))
			close_fd(&client->fds[i]);
}

static unsigned count_in(const struct agent *agent, enum stage stage)
{
	unsigned count = 0;

	list_for_each(client, agent->clients)
		count += client->stage == stage;
	return count;
}

void clients_tell(struct agent *agent, struct client *client, enum event event)
{
	const struct traits traits = {
		.needs_store = mode_warms(agent->step->settings.mode) && client->profile.is_known,
		.owes_results = client->has_tuned,
		.is_reused = !step_shares(agent->step) && client->profile.is_known &&
			     count_in(agent, STAGE_RESTING) < MOST_RESTING,
	};
	const enum stage before = client->stage;

	client->stage = plan_stage(before, event, traits);
	if (client->stage == before)
		return;
	if (client->stage >= STAGE_APART)
		close_fd(&client->fd);
	close_hello_fds(client, client->stage != STAGE_APART && client->stage < STAGE_RESTING);
	if (client->stage == STAGE_FETCHING) {
		client->fetch = fetches_get(agent, client);
		catch_up_for(agent, client);
	}
	if (client->stage == STAGE_RETURNING)
		clients_start_return(agent, client, &client->child);
	agent->workload.has_news |= client->stage == STAGE_ENDED || client->stage == STAGE_FETCHING;
}

static void take_greeting(struct agent *agent, struct client *client, const struct greet_result *result)
{
	const struct profile *profile = &result->profile;
	struct report *report = &agent->report;

	client->profile = *profile;
	if (!(profile->answer & ANSWER_CACHE)) {
		answer_send(&client->fd, profile->answer);
		clients_tell(agent, client, EVENT_DISMISSED);
		return;
	}
	report->used |= !profile->circumstances.without_shim;
	notes_merge(&report->notes, &result->notes);
	if (*result->cold.text)
		report_cold(report, result->cold.kind, "%s", result->cold.text);
	if (profile->is_known) {
		report_add_build(report, context_kernel_build(&profile->build, &profile->context).id);
		report_detail(report, "build %s at %s%s%s", profile->build.id, profile->build.path,
			      *profile->context.switches ? ", under " : "", profile->context.switches);
	}
	clients_tell(agent, client, EVENT_GREETED);
}

static void advance_greeting(struct agent *agent, struct client *client)
{
	struct error err;
	const enum child_state outcome = child_check(&client->child, &err);

	if (outcome == CHILD_RUNNING)
		return;
	agent->report.phase_us[PHASE_GREET] += clock_us() - client->child.started;
	if (outcome == CHILD_SUCCEEDED) {
		take_greeting(agent, client, child_result(&client->child));
	} else {
		agent->report.used = true;
		report_cold(&agent->report, NOTE_FAULT, "%s",
			    err.code == ETIMEDOUT
				    ? "libMIOpen or a directory with your own records did not answer in time"
				    : err.text);
		clients_tell(agent, client, EVENT_DISMISSED);
	}
	child_release(&client->child);
}

void clients_notice_exits(struct agent *agent)
{
	list_for_each(client, agent->clients)
		if (client->stage > STAGE_GREETING && client->stage <= STAGE_APART &&
		    process_has_ended(&agent->run, client->name))
			clients_tell(agent, client, EVENT_EXITED);
}

bool clients_are_busy(const struct agent *agent)
{
	return child_is_busy(&agent->round) || agent->workload.has_news || agent->calls ||
	       count_in(agent, STAGE_RETURNING);
}

void clients_advance(struct agent *agent)
{
	for (struct client **link = &agent->clients, *client; (client = *link);) {
		if (client->stage == STAGE_GREETING)
			advance_greeting(agent, client);
		if (client->stage == STAGE_FETCHING && !fetches_is_awaited(client->fetch, client->deadline) &&
		    clock_ms() >= catch_up_deadline(client->fetch))
			clients_tell(agent, client, EVENT_STOCKED);
		if (client->stage == STAGE_RETURNING && clients_reap_return(agent, &client->child))
			clients_tell(agent, client, EVENT_RETURNED);
		if (client->stage != STAGE_GONE) {
			link = &client->next;
			continue;
		}
		process_remove(&agent->run, client->name);
		*link = client->next;
		free(client);
	}
}
