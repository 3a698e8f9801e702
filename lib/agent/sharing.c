#include "agent/sharing.h"

#include <sys/eventfd.h>

#include "agent/courier.h"
#include "transfer/fetch.h"
#include "transfer/outbox.h"
#include "transfer/sources.h"
#include "util/clock.h"

enum {
	/* A program that is over sooner is served as well by the save at the end. */
	COURIER_DELAY_MS = 700,
	COURIER_RESTART_MS = 5000,
	/* One that is killed ends at once, unless it hangs with the store. */
	KILL_MS = 300,
};

void sharing_begin(struct agent *agent)
{
	const struct step *step = agent->step;
	struct settings defaults;

	settings_init(&defaults);
	agent->epoch = clock_ms();
	agent->bell_fd = -1;
	agent->courier_at = CLOCK_NEVER;
	agent->pace = (struct pace){ .crowd = step->crowd, .position = step->position };
	if (step_is(step, MODE_PERSIST))
		agent->pace.checkpoint = (int64_t)step->settings.checkpoint * 1000;
	if (step->settings.checkpoint == defaults.checkpoint)
		agent->pace = pace_with_bearable_checkpoint(agent->pace, step_follows(step));
}

static struct courier_state *courier_state_of(const struct agent *agent)
{
	return child_is_busy(&agent->courier) ? child_result(&agent->courier) : NULL;
}

static void ring(const struct agent *agent)
{
	__sync_synchronize();
	eventfd_write(agent->bell_fd, 1);
}

static bool has_running_process(const struct agent *agent, const struct fetch *fetch)
{
	list_for_each(client, agent->clients)
		if (client->stage == STAGE_RUNNING && client->fetch && (!fetch || client->fetch == fetch) &&
		    !client->profile.circumstances.without_shim)
			return true;
	return false;
}

static void tell_interests(const struct agent *agent, struct courier_state *state)
{
	list_for_each(fetch, agent->fetches) {
		const bool is_wanted = fetch->is_whole && has_running_process(agent, fetch);

		if (fetch->number >= COURIER_MOST_BUILDS || state->is_wanted[fetch->number] == is_wanted)
			continue;
		struct interest *interest = &state->interests[fetch->number];

		if (!*interest->library.id)
			*interest = fetch->interest;
		__sync_synchronize();
		state->is_wanted[fetch->number] = is_wanted;
		ring(agent);
	}
}

void sharing_note_round(struct agent *agent)
{
	struct courier_state *state = courier_state_of(agent);
	const int64_t now = clock_ms();

	if (!agent->outbox_waits && (agent->outbox_waits = outbox_bytes(&agent->run) > 0)) {
		const int64_t since = now - agent->epoch;
		const int64_t due =
			state ? pace_next_save(&agent->pace, since) : pace_next_checkpoint(&agent->pace, since);

		agent->save_at = due == CLOCK_NEVER ? due : agent->epoch + due;
	}
	if (agent->needs_space && agent->pace.checkpoint)
		agent->save_at = now;
	/* Without inotify, rounds go on whether or not anything happens. */
	if (state && (!agent->is_unwatched || agent->outbox_waits)) {
		state->last_activity = now;
		ring(agent);
	}
}

static int64_t save_due(const struct agent *agent)
{
	return agent->outbox_waits && !child_is_busy(&agent->saver) ? agent->save_at : CLOCK_NEVER;
}

int64_t sharing_due(const struct agent *agent)
{
	if (agent->phase != AGENT_SERVING)
		return CLOCK_NEVER;
	return agent->courier_at < save_due(agent) ? agent->courier_at : save_due(agent);
}

static void advance_saver(struct agent *agent)
{
	struct error err;

	/* Nothing waits for it, so it may take as long as the store needs. */
	if (agent->phase == AGENT_SERVING && clock_ms() >= save_due(agent))
		outbox_start_save(&agent->saver, agent->step, &agent->run, CLOCK_NEVER);
	if (!child_is_busy(&agent->saver))
		return;
	const enum child_state outcome = child_check(&agent->saver, &err);

	if (outcome == CHILD_RUNNING)
		return;
	/* After a failure the entries stay in the outbox, and only the last try is reported. */
	agent->report.phase_us[PHASE_SAVE] += clock_us() - agent->saver.started;
	outbox_add_to_report(child_result(&agent->saver), &agent->report);
	child_release(&agent->saver);
	agent->workload.has_news |= agent->needs_space && outcome == CHILD_SUCCEEDED;
	agent->needs_space = agent->outbox_waits = false;
	sharing_note_round(agent);
}

static void start_courier(struct agent *agent)
{
	if (agent->bell_fd < 0 && (agent->bell_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
		return;
	const struct courier_request request = { .step = agent->step,
						 .run = &agent->run,
						 .pace = agent->pace,
						 .epoch = clock_ms(),
						 .bell_fd = agent->bell_fd };

	child_start(&agent->courier, &(struct child_work){ .run = courier_run,
							   .argument = &request,
							   .result_size = sizeof(struct courier_state),
							   .rundir = &agent->run,
							   .keep = &agent->bell_fd,
							   .keep_count = 1,
							   .deadline = CLOCK_NEVER,
							   .storage = sources_storage(agent->step, false).text,
							   .ends_with_parent = true });
	courier_state_of(agent)->last_activity = clock_ms();
	ring(agent);
	/* When the outbox is saved depends on whether there is a courier. */
	agent->outbox_waits = false;
	sharing_note_round(agent);
}

static bool has_sharing_to_do(const struct agent *agent)
{
	/* It would only join a fetch that hangs. */
	list_for_each(fetch, agent->fetches)
		if (child_is_busy(&fetch->child) &&
		    !((const struct fetch_result *)child_result(&fetch->child))->is_late)
			return false;
	return has_running_process(agent, NULL) || (agent->outbox_waits && agent->pace.checkpoint);
}

static void advance_courier(struct agent *agent)
{
	struct error err;

	if (child_is_busy(&agent->courier) && child_check(&agent->courier, &err) != CHILD_RUNNING) {
		child_release(&agent->courier);
		agent->courier_at = clock_ms() + COURIER_RESTART_MS;
	}
	if (agent->phase != AGENT_SERVING || !step_follows(agent->step))
		return;
	if (!child_is_busy(&agent->courier) && agent->courier_at == CLOCK_NEVER && has_sharing_to_do(agent))
		agent->courier_at = clock_ms() + COURIER_DELAY_MS;
	if (clock_ms() >= agent->courier_at) {
		agent->courier_at = CLOCK_NEVER;
		if (has_sharing_to_do(agent))
			start_courier(agent);
	}
	if (courier_state_of(agent))
		tell_interests(agent, courier_state_of(agent));
}

void sharing_advance(struct agent *agent)
{
	advance_courier(agent);
	advance_saver(agent);
}

void sharing_stop(struct agent *agent)
{
	struct courier_state *state = courier_state_of(agent);

	if (!state)
		return;
	state->must_stop = true;
	ring(agent);
	if (state->is_writing)
		return;
	child_cancel(&agent->courier, clock_ms() + KILL_MS);
	child_release(&agent->courier);
}

bool sharing_is_busy(const struct agent *agent)
{
	return child_is_busy(&agent->saver) || child_is_busy(&agent->courier);
}

void sharing_abandon(struct agent *agent)
{
	child_release(&agent->saver);
	child_release(&agent->courier);
}
