#include "agent/review.h"

#include "agent/builds.h"
#include "agent/caches.h"
#include "agent/census.h"
#include "agent/judge.h"
#include "agent/serve.h"
#include "agent/slots.h"
#include "util/clock.h"

enum {
	LONGEST_ARM_PAUSE_MS = 1024,
	WIPED_SCAN_MS = 2
};

/* MIOpen replaces a text file by an unlink and a rename, so while it runs, a missing one proves nothing. */
static void check_name(struct agent *agent, struct slot *slot, struct verdict verdict, bool dir_replaced)
{
	struct cache *cache = slot->cache;
	const bool rewritten = !dir_replaced && slot->state == SLOT_OPEN && !files_are_sqlite(slot->kind) &&
			       verdict.kind != USERS_NONE;

	if (rewritten && !slots_is_in_place(slot))
		slots_follow(slot);
	if (!dir_replaced && slots_is_in_place(slot))
		return;
	if (rewritten && users_verdict(agent, cache, false).kind != USERS_NONE)
		return;

	/* What inotify saw last was of the file that has the name now. */
	const bool created = slot->created, opened = slot->opened, copied = slot->copied;
	slot->copied = false;
	if (slot->state == SLOT_OPEN && verdict.kind != USERS_NONE)
		judge_slot(agent, slot, verdict);
	else if (slot->state == SLOT_OPEN && !stamp_equal(slots_stamp(slot), slot->ledger.vouched))
		slots_disown(agent, slot, TAINT_FOREIGN);
	slots_lose(agent, slot);
	cache->restoring = cache->wiped = true;

	struct slot *successor = slots_get(cache, slot->ledger.file);
	if (successor) {
		successor->touched = true;
		successor->created = created;
		successor->opened = opened;
		successor->copied = copied;
	}
}

static bool has_file(const struct slot *slot)
{
	return slot->state == SLOT_OPEN || slot->state == SLOT_ARMED || slot->state == SLOT_WANTED;
}

static void find_files(struct agent *agent, struct cache *cache, struct verdict verdict)
{
	const bool replaced = caches_is_replaced(agent, cache);

	list_for_each(slot, cache->slots)
		if (has_file(slot) && (slot->touched || replaced || slot->state == SLOT_OPEN))
			check_name(agent, slot, verdict, replaced);
	if (replaced) {
		caches_reopen(agent, cache);
		cache->restoring = cache->wiped = true;
	}
	list_for_each(slot, cache->slots)
		if (slot->state == SLOT_ABSENT && slot->touched)
			slots_adopt(slot);
}

/* A file is leased whenever its next opener might be of another build than its last. */
static bool wants_lease(const struct slot *slot, struct verdict living)
{
	if (slot->state != SLOT_OPEN || slot->taint == TAINT_FOREIGN || slot->eager)
		return false;
	/* Its maker may still be inside open(), which a lease would fail for one that does not wait, such as tar. */
	if (!slot->placed && !slot->opened && !slot->ledger.number && !slots_stamp(slot).size)
		return false;
	if (living.kind == USERS_NONE)
		return true;
	return living.kind == USERS_ONE_BUILD && slot->ledger.number && !living.switches_differ &&
	       !slots_is_held_by(slot, living.user);
}

/* Closing a file is announced a moment before the kernel allows a lease on it. */
static void arm(struct agent *agent, struct cache *cache)
{
	const struct verdict living = users_verdict(agent, cache, false);
	bool refused = false;

	list_for_each(slot, cache->slots) {
		if (!wants_lease(slot, living) || agent->phase != AGENT_SERVING)
			continue;
		refused |= !slots_arm(agent, slot);
		slot->touched = true;
	}
	cache->arm_pause = refused ? 2 * cache->arm_pause + 1 : 0;
	if (refused && cache->arm_pause < LONGEST_ARM_PAUSE_MS)
		caches_review_by(cache, clock_ms() + cache->arm_pause);
}

/* Adding a file while `rm -rf` is at work would make it fail. A MIOpen that has only now started shows that it is over.
 */
static void restore(struct agent *agent, struct cache *cache)
{
	bool newcomer = false;

	if (!cache->restoring || cache->dir.fd < 0 || !agent->files.count || agent->phase != AGENT_SERVING)
		return;
	list_for_each(user, agent->users)
		newcomer |= user->cache == cache && user->fresh && !user->ended;
	caches_read_events(agent);
	if (clock_ms() >= cache->restore_at || (newcomer && (cache->remade || cache->scanned_since_wipe))) {
		caches_place(agent, cache, false);
		return;
	}
	cache->scanned_since_wipe = true;
	caches_review_by(cache, clock_ms() + WIPED_SCAN_MS + agent->scan_ms);
}

static bool any_is_touched(const struct cache *cache)
{
	list_for_each(slot, cache->slots)
		if (slot->touched && slot->state == SLOT_OPEN)
			return true;
	return false;
}

static void judge_cache(struct agent *agent, struct cache *cache)
{
	const struct verdict verdict = users_verdict(agent, cache, true), living = users_verdict(agent, cache, false);

	find_files(agent, cache, verdict);
	if (verdict.kind != USERS_NONE && any_is_touched(cache))
		judge_user(agent, verdict.user);
	if (living.kind != USERS_NONE && any_is_touched(cache))
		judge_spoil_cache(agent, cache, living);
	/* The lease comes first, so that nothing can be written between the judging and it. */
	arm(agent, cache);
	list_for_each(slot, cache->slots)
		if (has_file(slot) && (slot->touched || slot->suspected || slot->state != SLOT_ARMED))
			judge_slot(agent, slot, verdict);
	serve_enforce_strict(agent, cache);
	list_for_each(slot, cache->slots) {
		slot->touched = false;
		if (slot->taint == TAINT_FOREIGN && slot->state == SLOT_ARMED)
			slots_release(slot);
	}
	if (living.kind == USERS_NONE || (verdict.kind != USERS_ONE_BUILD && living.kind == USERS_ONE_BUILD))
		*cache->version = '\0';
	slots_sweep(agent, cache);
}

static bool any_is_open(const struct cache *cache)
{
	list_for_each(slot, cache->slots)
		if (slot->state == SLOT_OPEN || (slot->state == SLOT_ABSENT && slot->touched))
			return true;
	return false;
}

static bool must_wait(struct agent *agent, struct cache *cache)
{
	struct verdict verdict = users_verdict(agent, cache, true);

	if (verdict.kind == USERS_NONE && (cache->opaque || cache->was_opaque) && *agent->step->settings.library &&
	    any_is_open(cache)) {
		users_assume_library(agent, cache);
		builds_advance(agent);
		verdict = users_verdict(agent, cache, true);
	}
	return verdict.kind == USERS_PENDING ||
	       (verdict.kind != USERS_NONE && agent->has_sysdb && !builds_library_is_read(agent));
}

static void review(struct agent *agent, struct cache *cache)
{
	/* Placeholders do not depend on the build, and MIOpen will not wait for them. */
	if (cache->restoring && !caches_is_replaced(agent, cache))
		restore(agent, cache);
	if (must_wait(agent, cache))
		return;
	cache->reviewing = false;
	judge_cache(agent, cache);
	restore(agent, cache);
	users_settle(agent, cache);
	list_for_each(slot, cache->slots) {
		if (slot->state != SLOT_WANTED)
			continue;
		serve_slot(agent, slot);
		if (slot->state == SLOT_OPEN && users_verdict(agent, cache, false).kind == USERS_NONE)
			caches_review_by(cache, clock_ms() + 1);
	}
}

/* If nothing happened in the cache after its last user was seen alive, all that is new is that user's. Settling this
 * before the next scan keeps a program that has started since from being taken for a rival. */
static void settle_ended(struct agent *agent, struct cache *cache)
{
	const struct verdict verdict = users_verdict(agent, cache, true);

	if (cache->busy || cache->reviewing || verdict.kind == USERS_NONE || verdict.kind == USERS_PENDING ||
	    users_verdict(agent, cache, false).kind != USERS_NONE)
		return;
	judge_cache(agent, cache);
	users_settle(agent, cache);
}

void review_due(struct agent *agent)
{
	const int64_t now = clock_ms();
	bool any = false;

	list_for_each(cache, agent->caches) {
		if (cache->review_at <= now) {
			cache->review_at = CLOCK_NEVER;
			settle_ended(agent, cache);
			cache->reviewing = any = true;
		}
		cache->busy = false;
	}
	if (any) {
		census_take(agent);
		builds_advance(agent);
	}
	list_for_each(cache, agent->caches)
		if (cache->reviewing)
			review(agent, cache);
}

bool review_is_settled(const struct agent *agent)
{
	list_for_each(cache, agent->caches) {
		if (cache->reviewing)
			return false;
		list_for_each(slot, cache->slots)
			if (slot->state == SLOT_FILLING)
				return false;
	}
	return true;
}
