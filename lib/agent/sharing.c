#include "agent/sharing.h"

#include "transfer/outbox.h"
#include "util/clock.h"

static int64_t interval_ms(const struct agent *agent)
{
	return step_is(agent->step, MODE_PERSIST) ? (int64_t)agent->step->settings.checkpoint * 1000 : 0;
}

void sharing_note_round(struct agent *agent)
{
	/* Multiples of the golden ratio fall evenly, however many nodes there are. */
	const int64_t thousandths = (int64_t)((uint64_t)agent->step->node * 618034 % 1000000 / 1000);

	if (!agent->outbox_waits && (agent->outbox_waits = outbox_bytes(&agent->run) > 0))
		agent->save_at = clock_ms() + interval_ms(agent) - interval_ms(agent) * thousandths / 1000;
	if (agent->needs_space)
		agent->save_at = clock_ms();
}

int64_t sharing_due(const struct agent *agent)
{
	const bool may_save = agent->outbox_waits && interval_ms(agent) && agent->phase == AGENT_SERVING;

	return may_save && !child_is_busy(&agent->saver) ? agent->save_at : CLOCK_NEVER;
}

void sharing_advance(struct agent *agent)
{
	struct error err;

	/* Nothing waits for it, so it may take as long as the store needs. */
	if (clock_ms() >= sharing_due(agent))
		outbox_start_save(&agent->saver, agent->step, &agent->run, CLOCK_NEVER);
	const int outcome = child_is_busy(&agent->saver) ? child_check(&agent->saver, &err) : 1;

	if (outcome > 0)
		return;
	/* After a failure the entries stay in the outbox, and only the last try is reported. */
	agent->report.phase_us[PHASE_SAVE] += clock_us() - agent->saver.started;
	outbox_add_to_report(child_result(&agent->saver), &agent->report);
	child_release(&agent->saver);
	agent->workload.has_news |= agent->needs_space && outcome == 0;
	agent->needs_space = agent->outbox_waits = false;
	sharing_note_round(agent);
}
