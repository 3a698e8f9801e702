#include "agent/serve.h"

#include "agent/builds.h"
#include "agent/caches.h"
#include "agent/census.h"
#include "agent/images.h"
#include "agent/judge.h"
#include "agent/slots.h"
#include "util/clock.h"

enum {
	UNGUARDED_SCAN_MS = 50
};

static void end_program(struct agent *agent, struct cache *cache, const char *why)
{
	users_kill(agent, cache);
	agent->report.used = true;
	notes_add(&agent->report.notes, NOTE_COMMON_FAULT, "ended the program, as strict mode never runs cold: %s",
		  why);
}

void serve_enforce_strict(struct agent *agent, struct cache *cache)
{
	const struct verdict verdict = users_verdict(agent, cache, false);

	if (!step_is(agent->step, MODE_STRICT))
		return;
	/* If the directories above it go too, no event will tell of a program that makes them anew. */
	if (cache->dir.fd < 0 && agent->phase == AGENT_SERVING)
		caches_review_by(cache, clock_ms() + UNGUARDED_SCAN_MS + 10 * agent->scan_ms);
	if (verdict.kind == USERS_NONE || verdict.kind == USERS_PENDING)
		return;
	if (caches_are_gone(agent))
		end_program(agent, cache, "its cache could not be guarded");
	list_for_each(user, agent->users) {
		if (user->cache != cache || user->ended)
			continue;
		if (user->caching_off)
			end_program(agent, cache, "MIOPEN_DISABLE_CACHE is set; unset it");
		if (judge_is_foreign_to_sysdb(agent, user))
			end_program(agent, cache, "sysdb holds the kernels of another MIOpen build");
	}
	if (verdict.kind == USERS_TWO_BUILDS)
		end_program(agent, cache, "a second MIOpen build would have loaded the first one's kernels");
	list_for_each(slot, cache->slots) {
		if (slot->kind != FILE_KERNELS || slot->state != SLOT_OPEN || slot->marked || !slot->touched)
			continue;
		end_program(agent, cache,
			    names_contain(&agent->files, slot->ledger.file)
				    ? "it used a kernel cache that could not be guarded, as after a wipe or a copy"
				    : "the store lacks this MIOpen build or GPU; run the program with persist first");
	}
}

static bool refuses(struct agent *agent, const struct slot *slot, const struct image *image)
{
	if (!step_is(agent->step, MODE_STRICT) || slot->kind != FILE_KERNELS)
		return false;
	if (!image)
		end_program(agent, slot->cache, "its MIOpen build could not be told");
	else if (agent->store_error.code)
		end_program(agent, slot->cache, agent->store_error.text);
	else if (image->state == IMAGE_FAILED || (image->state == IMAGE_EMPTY && image->too_large))
		end_program(agent, slot->cache, agent->report.cold.text);
	else if (image->state == IMAGE_EMPTY && !agent->has_sysdb)
		end_program(agent, slot->cache,
			    "the store lacks this MIOpen build; run the program with persist first");
	else
		return false;
	return true;
}

/* MIOpen reads a text file before it writes it, so one who opens it to write may be another program. */
static bool may_be_foreign(const struct slot *slot)
{
	return !files_are_sqlite(slot->kind) && fcntl(slot->fd, F_GETLEASE) == F_UNLCK;
}

static void serve_build(struct agent *agent, struct slot *slot, const struct user *user)
{
	const bool warms = mode_warms(agent->step->settings.mode);
	const char *switches = slot->kind == FILE_FIND ? user->switches : "";
	struct image *image = warms ? images_get(agent, slot->ledger.file, &user->build, switches) : NULL;

	if (image && image->state == IMAGE_FETCHING)
		return;
	if (refuses(agent, slot, image)) {
		slots_fill(agent, slot, NULL, NULL, NULL);
		return;
	}
	if (image && image->state == IMAGE_EMPTY)
		report_cold(&agent->report, NOTE_EXPECTED, NOTHING_STORED);
	slots_fill(agent, slot, &user->build, switches, image);
}

void serve_slot(struct agent *agent, struct slot *slot)
{
	struct verdict verdict = users_verdict(agent, slot->cache, false);
	bool foreign = false;

	if (verdict.kind == USERS_NONE || may_be_foreign(slot)) {
		foreign = !census_of_openers(agent, slot);
		/* An opener that may not be looked at has no child whose end would wake us. */
		builds_advance(agent);
		verdict = users_verdict(agent, slot->cache, false);
	}
	if (!foreign && verdict.kind == USERS_PENDING) {
		slot->cache->reviewing = true;
		return;
	}
	foreign |= verdict.kind == USERS_NONE;
	if (!foreign)
		judge_user(agent, verdict.user);
	if (!foreign && judge_is_sound(slot, verdict) && slots_is_held_by(slot, verdict.user)) {
		slots_release(slot);
		return;
	}
	/* What its holder learned is taken out before anyone else gets at it. */
	if (slots_is_dirty(agent, slot)) {
		agent->collect_wanted = true;
		return;
	}
	if (foreign || slot->taint == TAINT_FOREIGN) {
		/* MIOpen may have started by the time that we see what this opener writes, and must not get the credit.
		 */
		slot->copied |= fcntl(slot->fd, F_GETLEASE) == F_UNLCK && proc_holds_lease(slot->fd);
		slots_release(slot);
		return;
	}
	slots_retire(agent, slot);
	if (judge_is_sound(slot, verdict)) {
		serve_build(agent, slot, verdict.user);
		return;
	}
	judge_explain(agent, verdict);
	report_cold(&agent->report, NOTE_REMARK, "no one build's entries could be given to it");
	refuses(agent, slot, NULL);
	slots_fill(agent, slot, NULL, NULL, NULL);
}

void serve_eagerly(struct agent *agent)
{
	if (!agent->lease_error)
		return;
	list_for_each(cache, agent->caches) {
		list_for_each(slot, cache->slots) {
			if (!slot->eager || slot->state != SLOT_OPEN || !builds_library_is_read(agent))
				continue;

			struct image *image = agent->library_state == LIBRARY_KNOWN
						      ? images_get(agent, slot->ledger.file, &agent->library, "")
						      : NULL;
			if (image && image->state == IMAGE_READY)
				slots_fill(agent, slot, &agent->library, "", image);
			else if (!image || image->state != IMAGE_FETCHING)
				slot->eager = false;
		}
	}
}
