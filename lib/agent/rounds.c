#include "agent/rounds.h"

#include "agent/answer.h"
#include "agent/clients.h"
#include "agent/sharing.h"
#include "node/space.h"
#include "transfer/exchange.h"
#include "transfer/give_back.h"
#include "transfer/give_records.h"
#include "util/clock.h"

#include <sys/inotify.h>
#include <sys/stat.h>

enum {
	UNWATCHED_MS = 300,
	/* A round that takes so much longer than `deadline` is stopped or stuck, and all others wait behind it. */
	OVERDUE_MS = 2000,
	KILL_MS = 300
};

static bool any_is(const struct agent *agent, enum stage stage)
{
	list_for_each(client, agent->clients)
		if (client->stage == stage)
			return true;
	return false;
}

static int64_t round_due(const struct agent *agent)
{
	struct workload workload = agent->workload;

	if (child_is_busy(&agent->round))
		return workload.last_start + (int64_t)agent->step->settings.deadline * 1000 + OVERDUE_MS;
	workload.has_waiting = any_is(agent, STAGE_FILLING) || (agent->phase != AGENT_SERVING && workload.has_news);
	if (!workload.has_waiting && !workload.has_news && agent->is_unwatched && any_is(agent, STAGE_RUNNING))
		return workload.last_end + UNWATCHED_MS;
	return plan_round(&workload);
}

static int64_t space_check_due(const struct agent *agent)
{
	return agent->space_check_at && agent->phase == AGENT_SERVING ? agent->space_check_at : CLOCK_NEVER;
}

int64_t rounds_due(const struct agent *agent)
{
	return space_check_due(agent) < round_due(agent) ? space_check_due(agent) : round_due(agent);
}

/* Nothing tells us when others fill the disk. It is a round that gives the kernels back. */
static void check_space(struct agent *agent)
{
	const uint64_t headroom = space_headroom(&agent->run);

	agent->workload.has_news |= !headroom;
	agent->space_check_at = clock_ms() + plan_space_pause(headroom);
}

/* They may differ in their switches, which concern only find records. */
static bool is_same_kind(const struct profile *a, const struct profile *b)
{
	return !strcmp(a->build.id, b->build.id) && !strcmp(a->context.code, b->context.code) &&
	       !strcmp(a->task, b->task) && !memcmp(&a->theirs, &b->theirs, sizeof a->theirs) &&
	       a->circumstances.without_shim == b->circumstances.without_shim;
}

/* Whether it should wait for a process that has ended, but does not rest yet. */
static bool is_heir_apparent(const struct agent *agent, const struct client *heir)
{
	list_for_each(client, agent->clients)
		if ((client->stage == STAGE_ENDED || client->stage == STAGE_RETURNING) && !client->has_failed &&
		    is_same_kind(&client->profile, &heir->profile))
			return !step_shares(agent->step) && !agent->workload.last_failed && !agent->needs_space;
	return false;
}

/* Where processes share nothing, a task's next program still finds what its last one of the same kind has left. A
 * tuning is handed on to other switches too, without the find records. */
static void inherit(struct agent *agent, const struct client *heir)
{
	struct error err;

	list_for_each(client, agent->clients) {
		cleanup_process struct process from = PROCESS_CLOSED, to = PROCESS_CLOSED;
		const bool searches_alike = !strcmp(client->profile.context.switches, heir->profile.context.switches);

		if (client->stage != STAGE_RESTING || !is_same_kind(&client->profile, &heir->profile) ||
		    !(searches_alike || client->has_tuned) ||
		    process_open(&from, &agent->run, client->name, &err) < 0 ||
		    process_open(&to, &agent->run, heir->name, &err) < 0)
			continue;
		const struct trust trust = process_trust_now(&from);

		client->stage = STAGE_GONE;
		if (trust.kernels &&
		    ((searches_alike && trust.find_records) || process_drop_find_records(&from) == 0) &&
		    renameat(from.home.fd, KNOWN_DIR, to.home.fd, KNOWN_DIR) == 0 &&
		    renameat(from.home.fd, CACHE_DIR, to.home.fd, CACHE_DIR) == 0)
			mkdirat(from.home.fd, CACHE_DIR, 0700);
		return;
	}
}

/* Merely opening a database makes its -shm and an empty -wal, so a round that has read one would call for the next. */
static bool is_news(const struct inotify_event *event)
{
	char owner[FILE_PATH_SIZE];
	const enum sidecar sidecar = event->len ? files_sidecar(event->name, owner) : SIDECAR_NONE;

	return sidecar != SIDECAR_SHM && !(sidecar == SIDECAR_WAL && event->mask & IN_CREATE);
}

static void drain_events(struct agent *agent)
{
	_Alignas(struct inotify_event) char events[4096];
	const struct inotify_event *event;

	for (ssize_t size; (size = read(agent->watch_fd, events, sizeof events)) > 0;) {
		for (const char *at = events; at < events + size; at += sizeof *event + event->len) {
			event = (const struct inotify_event *)at;
			agent->workload.has_news |= is_news(event);
		}
	}
}

static void start_round(struct agent *agent)
{
	ARRAY(struct exchange_item) items = { 0 };
	cleanup(names_free) struct names expected = { 0 };

	drain_events(agent);
	clients_notice_exits(agent);
	list_for_each(client, agent->clients) {
		const bool fills = client->stage == STAGE_FILLING &&
				   (!is_heir_apparent(agent, client) || clock_ms() >= client->deadline);
		struct exchange_item *item = fills || client->stage == STAGE_RUNNING || client->stage == STAGE_ENDED
						     ? array_add(&items)
						     : NULL;

		if (client->stage == STAGE_FETCHING)
			names_add(&expected, client->name);
		client->round_index = item ? (int)items.count - 1 : -1;
		if (!item)
			continue;
		*item = (struct exchange_item){ .process = client->name,
						.role = fills			       ? ROLE_WAITING
							: client->stage == STAGE_ENDED ? ROLE_ENDED
										       : ROLE_RUNNING,
						.deadline = client->deadline };
		if (fills)
			inherit(agent, client);
	}
	const struct exchange_request request = { .step = agent->step,
						  .run = &agent->run,
						  .items = items.items,
						  .count = items.count,
						  .expected = expected,
						  .watch_fd = agent->watch_fd,
						  .shares = step_shares(agent->step) && agent->phase == AGENT_SERVING,
						  .delivers = mode_warms(agent->step->settings.mode) &&
							      agent->phase == AGENT_SERVING,
						  .waits_for_space = true };

	agent->workload.has_news = false;
	agent->workload.last_start = clock_ms();
	child_start(&agent->round, &(struct child_work){ .run = exchange_round,
							 .argument = &request,
							 .result_size = sizeof(struct exchange_result) +
									items.count * sizeof(struct exchange_outcome),
							 .rundir = &agent->run,
							 .keep = &agent->watch_fd,
							 .keep_count = 1,
							 .deadline = CLOCK_NEVER,
							 .ends_with_parent = true });
	free(items.items);
}

static void refuse(struct agent *agent, struct client *client)
{
	struct report *report = &agent->report;
	const bool is_task_cache = client->profile.circumstances.without_shim;

	answer_send(&client->fd, ANSWER_REFUSED);
	clients_tell(agent, client, EVENT_DISMISSED);
	if (is_task_cache && agent->step->settings.shim)
		return;
	report->used = true;
	notes_add(&report->notes, NOTE_COMMON_FAULT, "ended the program, as strict mode never runs cold: %s%s",
		  report->cold.text, report->cold.kind == NOTE_EXPECTED ? "; run the program with persist first" : "");
	report->cold = (struct note){ .kind = NOTE_EXPECTED };
}

/* Any program that uses the directory changes its time. */
static void stamp_task_cache(const struct agent *agent, const struct client *client)
{
	cleanup_process struct process process = PROCESS_CLOSED;
	struct error err;

	if (process_open(&process, &agent->run, client->name, &err) == 0)
		give_stamp_untouched(process.cache.fd);
}

static void take_filled(struct agent *agent, struct client *client, const struct exchange_outcome *outcome)
{
	const struct strict_facts facts = { .is_known = client->profile.is_known,
					    .has_kernels = outcome->has_kernels,
					    .fetch_is_whole = client->fetch && client->fetch->is_whole };

	if (step_is(agent->step, MODE_STRICT) && !plan_strict_admits(&facts)) {
		refuse(agent, client);
		return;
	}
	if (client->profile.circumstances.without_shim)
		stamp_task_cache(agent, client);
	answer_send(&client->fd, outcome->answer);
	clients_tell(agent, client, EVENT_FILLED);
}

static void take_outcome(struct agent *agent, struct client *client, const struct exchange_outcome *outcome,
			 bool round_failed)
{
	client->has_failed = outcome->has_failed;
	client->has_tuned |= outcome->has_tuned;
	if (client->stage == STAGE_FILLING && outcome->is_done)
		take_filled(agent, client, outcome);
	/* A round that was killed is tried again, while there is time. */
	else if (client->stage == STAGE_FILLING && (!round_failed || clock_ms() >= client->deadline))
		clients_tell(agent, client, EVENT_DISMISSED);
	else if (outcome->is_done)
		clients_tell(agent, client, EVENT_COLLECTED);
}

static void end_round(struct agent *agent, bool failed)
{
	const struct exchange_result *result = child_result(&agent->round);

	agent->report.phase_us[PHASE_EXCHANGE] += clock_us() - agent->round.started;
	exchange_add_to_report(result, &agent->report);
	if (result->fill_error.code && result->fill_error.code != EBUSY)
		report_cold(&agent->report, NOTE_FAULT, "%s", result->fill_error.text);
	list_for_each(client, agent->clients) {
		if (client->round_index >= 0)
			take_outcome(agent, client, &result->outcomes[client->round_index], failed);
		client->round_index = -1;
	}
	agent->is_unwatched |= result->unwatched;
	agent->needs_space = result->needs_space;
	agent->space_check_at = give_back_applies(agent->step) && !result->gave_back
					? clock_ms() + plan_space_pause(space_headroom(&agent->run))
					: 0;
	agent->workload.has_news |= result->has_more || (failed && agent->phase == AGENT_SERVING);
	agent->workload.last_failed = failed;
	agent->workload.last_end = clock_ms();
	child_release(&agent->round);
	sharing_note_round(agent);
}

void rounds_cancel(struct agent *agent)
{
	if (!child_is_busy(&agent->round))
		return;
	child_cancel(&agent->round, clock_ms() + KILL_MS);
	end_round(agent, true);
}

void rounds_advance(struct agent *agent)
{
	struct error err;
	enum child_state outcome;

	if (child_is_busy(&agent->round) && (outcome = child_check(&agent->round, &err)) != CHILD_RUNNING)
		end_round(agent, outcome == CHILD_FAILED);
	if (!agent->workload.has_news && agent->phase == AGENT_SERVING)
		drain_events(agent);
	if (clock_ms() >= space_check_due(agent))
		check_space(agent);
	if (clock_ms() < round_due(agent))
		return;
	if (child_is_busy(&agent->round))
		rounds_cancel(agent);
	else
		start_round(agent);
}
