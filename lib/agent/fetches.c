#include "agent/fetches.h"

#include "transfer/fetch.h"
#include "transfer/sources.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	/* One that is killed ends at once, unless it hangs with the store. */
	KILL_MS = 300
};

static void start(struct agent *agent, struct fetch *fetch, int64_t deadline)
{
	const struct fetch_request request = { .step = agent->step,
					       .run = &agent->run,
					       .process = fetch->process,
					       .profile = &fetch->profile,
					       .has_seeds = fetch->has_seeds,
					       .deadline = deadline };

	fetch->retry_at = CLOCK_NEVER;
	/* A round that prepares its records pays only if it takes long, and would hold up the one that fills. */
	if (!child_is_busy(&agent->round))
		agent->workload.last_start = agent->workload.last_end = clock_ms();
	child_start(&fetch->child, &(struct child_work){ .run = fetch_build,
							 .argument = &request,
							 .result_size = sizeof(struct fetch_result),
							 .rundir = &agent->run,
							 .deadline = CLOCK_NEVER,
							 .storage = sources_storage(agent->step, true).text,
							 .ends_with_parent = true });
}

struct fetch *fetches_get(struct agent *agent, const struct client *client)
{
	const struct build kernels = context_kernel_build(&client->profile.build, &client->profile.context);
	bool store_hangs = false;

	list_for_each(fetch, agent->fetches) {
		if (strcmp(fetch->interest.kernels.id, kernels.id) != 0) {
			store_hangs |= fetch->is_overdue && child_is_busy(&fetch->child);
			continue;
		}
		/* A failure that was quick costs a new program little to wait for again. */
		if (agent->phase == AGENT_SERVING && clock_ms() >= fetch->retry_at) {
			fetch->deadline = client->deadline;
			start(agent, fetch, client->deadline);
		}
		return fetch;
	}
	struct fetch *fetch = malloc(sizeof *fetch);

	if (!fetch)
		return NULL;
	/* A step waits for a store that does not answer only once. */
	*fetch = (struct fetch){ .next = agent->fetches,
				 .number = agent->fetches ? agent->fetches->number + 1 : 0,
				 .interest = { .library = client->profile.build,
					       .kernels = kernels,
					       .names_gpu = client->profile.names_gpu },
				 .profile = client->profile,
				 .deadline = store_hangs ? 0 : client->deadline,
				 .caught_up_at = clock_ms() };
	text_copy(fetch->process, sizeof fetch->process, client->name);
	agent->fetches = fetch;
	start(agent, fetch, client->deadline);
	return fetch;
}

int64_t fetches_retry_due(const struct agent *agent, const struct fetch *fetch)
{
	list_for_each(client, agent->clients)
		if (client->fetch == fetch && client->stage == STAGE_RUNNING && agent->phase == AGENT_SERVING)
			return fetch->retry_at;
	return CLOCK_NEVER;
}

bool fetches_is_awaited(const struct fetch *fetch, int64_t deadline)
{
	return fetch && child_is_busy(&fetch->child) && !fetch->is_overdue && clock_ms() < deadline;
}

static void take_result(struct report *report, struct fetch *fetch, struct fetch_result *result)
{
	char *rest;

	fetch->is_whole = !result->store_error.code;
	fetch->kernel_count = result->entries.kernels;
	notes_merge(&report->notes, &result->notes);
	if (result->store_error.code)
		report_cold(report, NOTE_COMMON_FAULT, "%s", result->store_error.text);
	if (*result->cold.text)
		report_cold(report, result->cold.kind, "%s", result->cold.text);
	for (char *line = strtok_r(result->details, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		report_detail(report, "%s", line);
}

static void advance(struct agent *agent, struct fetch *fetch)
{
	struct fetch_result *result = child_result(&fetch->child);
	struct report *report = &agent->report;
	struct error err;
	const enum child_state outcome = child_check(&fetch->child, &err);

	if (outcome == CHILD_RUNNING && !fetch->is_overdue && clock_ms() >= fetch->deadline) {
		fetch->is_overdue = true;
		if (result->is_late)
			report_cold(report, NOTE_COMMON_FAULT,
				    "the store was too slow to read whole within the site's deadline");
		else
			report_cold(report, NOTE_COMMON_FAULT, "%s did not answer in time", fetch->child.storage);
	}
	if (outcome == CHILD_RUNNING)
		return;
	if (outcome == CHILD_SUCCEEDED)
		take_result(report, fetch, result);
	else
		report_cold(report, NOTE_COMMON_FAULT, "%s", err.text);
	fetch->has_seeds |= outcome == CHILD_SUCCEEDED;
	if (!fetch->is_whole && !result->store_error.refusal)
		fetch->retry_at = clock_ms() + pace_retry_pause(&agent->pace, ++fetch->failures);
	report->phase_us[PHASE_FETCH] += clock_us() - fetch->child.started;
	child_release(&fetch->child);
	agent->workload.has_news = true;
}

void fetches_advance(struct agent *agent)
{
	list_for_each(fetch, agent->fetches) {
		if (clock_ms() >= fetches_retry_due(agent, fetch)) {
			fetch->deadline = step_deadline(agent->step);
			start(agent, fetch, fetch->deadline);
		}
		if (child_is_busy(&fetch->child))
			advance(agent, fetch);
	}
}

void fetches_abandon(struct agent *agent)
{
	const int64_t deadline = clock_ms() + KILL_MS;

	list_for_each(fetch, agent->fetches) {
		child_cancel(&fetch->child, deadline);
		child_release(&fetch->child);
		child_cancel(&fetch->catch_up, deadline);
		child_release(&fetch->catch_up);
	}
}
