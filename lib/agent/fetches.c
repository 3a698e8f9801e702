#include "agent/fetches.h"

#include "transfer/fetch.h"
#include "transfer/sources.h"
#include "util/clock.h"

enum {
	/* One that is killed ends at once, unless it hangs with the store. */
	KILL_MS = 300
};

struct fetch *fetches_get(struct agent *agent, const struct client *client)
{
	const struct build kernels = context_kernel_build(&client->profile.build, &client->profile.context);
	const struct fetch_request request = { agent->step, &agent->run, client->name, &client->profile,
					       client->deadline };
	const struct place place = sources_place(agent->step, true);
	const int keep[] = { RUNDIR_FDS(&agent->run) };
	bool store_hangs = false;

	list_for_each(fetch, agent->fetches) {
		if (!strcmp(fetch->kernels.id, kernels.id))
			return fetch;
		store_hangs |= fetch->is_overdue && child_is_busy(&fetch->child);
	}
	struct fetch *fetch = malloc(sizeof *fetch);

	if (!fetch)
		return NULL;
	/* A step waits for a store that does not answer only once. */
	*fetch = (struct fetch){ .next = agent->fetches,
				 .library = client->profile.build,
				 .kernels = kernels,
				 .deadline = store_hangs ? 0 : client->deadline };
	agent->fetches = fetch;
	child_start(&fetch->child, &(struct child_work){ .run = fetch_build,
							 .argument = &request,
							 .result_size = sizeof(struct fetch_result),
							 .keep = keep,
							 .keep_count = COUNT_OF(keep),
							 .deadline = CLOCK_NEVER,
							 .place = place.text,
							 .ends_with_parent = true });
	return fetch;
}

bool fetches_is_awaited(const struct fetch *fetch, int64_t deadline)
{
	return fetch && child_is_busy(&fetch->child) && !fetch->is_overdue && clock_ms() < deadline;
}

static void take_result(struct report *report, struct fetch *fetch, struct fetch_result *result)
{
	char *rest;

	fetch->is_whole = !result->store_error.code;
	fetch->kernel_count = result->entries.of[FILE_KERNELS];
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
	const int outcome = child_check(&fetch->child, &err);

	if (outcome > 0 && !fetch->is_overdue && clock_ms() >= fetch->deadline) {
		fetch->is_overdue = true;
		if (result->is_late)
			report_cold(report, NOTE_COMMON_FAULT,
				    "the store was too slow to read whole within the site's deadline");
		else
			report_cold(report, NOTE_COMMON_FAULT, "%s did not answer in time", fetch->child.place);
	}
	if (outcome > 0)
		return;
	if (outcome == 0)
		take_result(report, fetch, result);
	else
		report_cold(report, NOTE_COMMON_FAULT, "%s", err.text);
	report->phase_us[PHASE_FETCH] += clock_us() - fetch->child.started;
	child_release(&fetch->child);
	agent->workload.has_news = true;
}

void fetches_advance(struct agent *agent)
{
	list_for_each(fetch, agent->fetches)
		if (child_is_busy(&fetch->child))
			advance(agent, fetch);
}

void fetches_abandon(struct agent *agent)
{
	const int64_t deadline = clock_ms() + KILL_MS;

	list_for_each(fetch, agent->fetches) {
		child_cancel(&fetch->child, deadline);
		child_release(&fetch->child);
	}
}
