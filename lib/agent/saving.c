#include "agent/saving.h"

#include "agent/caches.h"
#include "agent/slots.h"
#include "transfer/collect.h"
#include "util/clock.h"

static int64_t interval_ms(const struct agent *agent)
{
	return step_is(agent->step, MODE_PERSIST) ? (int64_t)agent->step->settings.checkpoint * 1000 : 0;
}

void saving_begin(struct agent *agent)
{
	/* Multiples of the golden ratio fall evenly, however many nodes there are. */
	const int64_t thousandths = (int64_t)((uint64_t)agent->step->node * 618034 % 1000000 / 1000);

	agent->checkpoint_at = clock_ms() + interval_ms(agent) - interval_ms(agent) * thousandths / 1000;
}

int64_t saving_due(const struct agent *agent)
{
	return agent->awaits_checkpoint ? agent->checkpoint_at : CLOCK_NEVER;
}

bool saving_is_collecting(const struct agent *agent)
{
	return agent->checkpoint_wanted || child_is_busy(&agent->collector);
}

static void note_loss(struct agent *agent, const char *why)
{
	notes_add(&agent->report.notes, NOTE_FAULT, "could not save: %s", why);
	agent->report.incomplete = true;
}

static bool is_to_collect(struct agent *agent, struct slot *slot)
{
	struct error err;

	if (!slots_is_dirty(agent, slot) ||
	    (!agent->checkpointing && slot->state != SLOT_LOST && slot->state != SLOT_WANTED))
		return false;
	if (!slot->recorded && ledger_write(&slot->ledger, &agent->run.work, &err) < 0) {
		note_loss(agent, err.text);
		slots_disown(agent, slot, TAINT_SPOILT);
		slot->cache->review_at = 0;
		return false;
	}
	slot->recorded = true;
	return true;
}

static void start_collector(struct agent *agent)
{
	const int own[] = { RUNDIR_FDS(&agent->run) };
	cleanup(buffer_free) struct buffer keep = { 0 }, sources = { 0 };
	bool whole = buffer_append(&keep, own, sizeof own) == 0;

	agent->checkpointing = agent->checkpoint_wanted;
	agent->collect_wanted = agent->checkpoint_wanted = false;
	list_for_each(cache, agent->caches) {
		list_for_each(slot, cache->slots) {
			const struct collect_source source = { &slot->ledger, slot->fd,
							       slot->state == SLOT_LOST ? -1 : cache->dir.fd };

			if (!is_to_collect(agent, slot))
				continue;
			slot->collecting = slot->ledger.vouched;
			slot->collecting_number = slot->ledger.number;
			whole &= buffer_append(&keep, (int[]){ source.fd, source.cache_fd }, 2 * sizeof(int)) == 0 &&
				 buffer_append(&sources, &source, sizeof source) == 0;
		}
	}
	if (!whole)
		note_loss(agent, strerror(ENOMEM));
	if (!sources.size) {
		agent->save_wanted |= agent->checkpointing;
		return;
	}

	const struct collect_request request = { agent->step, &agent->run, (struct collect_source *)sources.data,
						 sources.size / sizeof *request.sources };
	child_start(&agent->collector,
		    &(struct child_work){ collect_files, &request, sizeof(struct collect_result), (int *)keep.data,
					  keep.size / sizeof(int), CLOCK_NEVER, NULL, true });
}

static void note_failures(struct agent *agent, const struct collect_result *result, const struct error *err)
{
	notes_merge(&agent->report.notes, &result->failures);
	agent->report.incomplete |= result->failures.count > 0;
	if (err)
		note_loss(agent, err->text);
	else if (result->busy && agent->phase != AGENT_SERVING)
		note_loss(agent, "a program was still writing its cache when the step ended");
}

static void take_collected(struct agent *agent, int outcome, const struct error *err)
{
	const struct collect_result *result = child_result(&agent->collector);
	const bool again = outcome < 0 || result->busy || result->failures.count;
	bool final = agent->phase != AGENT_SERVING;

	agent->report.phase_us[PHASE_COLLECT] += clock_us() - agent->collector.started;
	agent->report.incomplete |= result->dropped;
	notes_merge(&agent->report.notes, &result->notes);
	list_for_each(cache, agent->caches) {
		list_for_each(slot, cache->slots) {
			/* A file that is lost or waited for gets no second try. */
			const bool last_try = slot->state == SLOT_LOST || slot->state == SLOT_WANTED;

			if (slot->collecting_number && slot->collecting_number == slot->ledger.number &&
			    (!again || last_try))
				slot->collected = slot->collecting;
			final |= slot->collecting_number && last_try;
			slot->collecting_number = 0;
		}
		slots_sweep(agent, cache);
	}
	if (final)
		note_failures(agent, result, outcome < 0 ? err : NULL);
	child_release(&agent->collector);
	agent->outbox_waits = true;
	agent->save_wanted |= agent->checkpointing;
	caches_wake_waiting(agent);
}

static void advance_saver(struct agent *agent)
{
	struct error err;

	if (agent->save_wanted && !child_is_busy(&agent->saver)) {
		agent->save_wanted = false;
		agent->outbox_waits = agent->outbox_waits && outbox_bytes(&agent->run) > 0;
		/* Nothing waits for a checkpoint, so it may take as long as the store needs. */
		if (agent->outbox_waits && agent->phase == AGENT_SERVING)
			outbox_start_save(&agent->saver, agent->step, &agent->run, CLOCK_NEVER);
	}
	if (!child_is_busy(&agent->saver) || child_check(&agent->saver, &err) > 0)
		return;
	/* After a failure the entries stay in the outbox, and only the last try is reported. */
	agent->report.phase_us[PHASE_SAVE] += clock_us() - agent->saver.started;
	outbox_add_to_report(child_result(&agent->saver), &agent->report);
	child_release(&agent->saver);
	agent->outbox_waits = outbox_bytes(&agent->run) > 0;
}

static bool has_news(const struct agent *agent)
{
	list_for_each(cache, agent->caches)
		list_for_each(slot, cache->slots)
			if (slots_is_dirty(agent, slot))
				return true;
	return agent->outbox_waits;
}

void saving_advance(struct agent *agent)
{
	const int64_t interval = interval_ms(agent), now = clock_ms();
	struct error err;
	int outcome;

	if (interval && now >= agent->checkpoint_at) {
		agent->checkpoint_wanted |= agent->awaits_checkpoint;
		agent->checkpoint_at += ((now - agent->checkpoint_at) / interval + 1) * interval;
	}
	if (child_is_busy(&agent->collector) && (outcome = child_check(&agent->collector, &err)) <= 0)
		take_collected(agent, outcome, &err);
	if ((agent->collect_wanted || agent->checkpoint_wanted) && !child_is_busy(&agent->collector))
		start_collector(agent);
	advance_saver(agent);
	agent->awaits_checkpoint = interval && agent->phase == AGENT_SERVING && has_news(agent);
}
