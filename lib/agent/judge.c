#include "agent/judge.h"

#include "agent/slots.h"
#include "miopen/dbfile.h"
#include "util/text.h"

/* Only a `persist` step has anything to withhold. */
static void withhold(struct agent *agent, enum note_kind kind, const char *why)
{
	const bool persists = step_is(agent->step, MODE_PERSIST);

	agent->report.incomplete = true;
	notes_add(&agent->report.notes, kind, "%s%s", persists ? "not published: " : "", why);
}

bool judge_is_sound(const struct slot *slot, struct verdict verdict)
{
	return verdict.kind == USERS_ONE_BUILD && (slot->kind != FILE_FIND || !verdict.switches_differ);
}

void judge_explain(struct agent *agent, struct verdict verdict)
{
	char why[sizeof verdict.user->why_unknown.text + 64];

	if (verdict.kind == USERS_UNKNOWN)
		text_format(why, sizeof why, "the MIOpen build is unknown: %s", verdict.user->why_unknown.text);
	else if (verdict.kind == USERS_ONE_BUILD && verdict.switches_differ)
		text_copy(why, sizeof why,
			  "programs with different MIOPEN_DEBUG_* switches shared one cache's find records; start each "
			  "with miopen-cache exec");
	else
		text_copy(why, sizeof why,
			  "two MIOpen builds used one cache at the same time; start each with miopen-cache exec");
	withhold(agent, NOTE_COMMON_FAULT, why);
}

void judge_spoil_cache(struct agent *agent, struct cache *cache, struct verdict verdict)
{
	list_for_each(slot, cache->slots) {
		if (slot->state != SLOT_OPEN || judge_is_sound(slot, verdict) || slot->taint != TAINT_NONE)
			continue;
		slots_disown(agent, slot, TAINT_SPOILT);
		judge_explain(agent, verdict);
	}
}

static void taint_as_foreign(struct agent *agent, struct slot *slot)
{
	slots_disown(agent, slot, TAINT_FOREIGN);
	slot->marked = false;
	if (step_is(agent->step, MODE_ISOLATE))
		return;
	if (slot->cache->opaque)
		withhold(
			agent, NOTE_REMARK,
			"the cache was written by a process that may not be looked at, as under sg; name its libMIOpen "
			"with library=PATH");
	else
		withhold(
			agent, NOTE_REMARK,
			"another program than MIOpen wrote in the cache; bring such files in with miopen-cache import");
}

/* MIOpen has a file that we had no chance to fill. */
static void explain_cold(struct agent *agent, const struct slot *slot)
{
	struct report *report = &agent->report;

	if (child_is_busy(&agent->listing))
		report_cold(report, NOTE_COMMON_FAULT, "the store had not answered when MIOpen started");
	else if (!names_contain(&agent->files, slot->ledger.file))
		report_cold(report, NOTE_EXPECTED, NOTHING_STORED);
	else if (agent->lease_error)
		report_cold(report, NOTE_COMMON_FAULT, "%s has no file leases (%s); %s", agent->run.local.path,
			    strerror(agent->lease_error),
			    *agent->library_error.text ? agent->library_error.text
						       : "name libMIOpen with library=PATH");
	else if (slot->cache->wiped)
		report_cold(report, NOTE_REMARK,
			    "the script removed its cache and MIOpen started before it was back; delete the rm -rf");
	else
		report_cold(report, NOTE_REMARK, "MIOpen opened %s while another program had it open",
			    slot->ledger.file);
}

/* One build names all its files alike, so a second version shows a build that the scans have missed. */
static bool names_refute(struct slot *slot)
{
	struct cache *cache = slot->cache;
	char version[FILE_VERSION_SIZE];

	if (slot->kind == FILE_KERNELS || !files_version(slot->ledger.file, version))
		return false;
	if (*cache->version)
		return strcmp(version, cache->version) != 0;
	text_copy(cache->version, sizeof cache->version, version);
	return false;
}

bool judge_is_foreign_to_sysdb(const struct agent *agent, const struct user *user)
{
	return agent->has_sysdb && agent->library_state == LIBRARY_KNOWN && user->state == USER_KNOWN &&
	       strcmp(agent->library.id, user->build.id) != 0;
}

static void judge_work_of_one_build(struct agent *agent, struct slot *slot, const struct user *user)
{
	const struct verdict two_builds = { USERS_TWO_BUILDS, user, false };

	if (user->caching_off || judge_is_foreign_to_sysdb(agent, user)) {
		slots_disown(agent, slot, TAINT_SPOILT);
	} else if (names_refute(slot) || (slot->ledger.number && strcmp(slot->ledger.build.id, user->build.id) != 0)) {
		judge_spoil_cache(agent, slot->cache, two_builds);
		slots_disown(agent, slot, TAINT_SPOILT);
		judge_explain(agent, two_builds);
	} else if (slot->ledger.number && !slots_is_held_by(slot, user)) {
		slots_disown(agent, slot, TAINT_SPOILT);
		judge_explain(agent, (struct verdict){ USERS_ONE_BUILD, user, true });
	} else if (!slot->ledger.number) {
		slots_hold(agent, slot, &user->build, user->switches, NULL);
		explain_cold(agent, slot);
	}
}

void judge_user(struct agent *agent, const struct user *user)
{
	agent->report.used = true;
	if (user->state == USER_KNOWN)
		report_detail(&agent->report, "build %s at %s", user->build.id, user->build.path);
	if (user->redirected) {
		agent->report.incomplete = true;
		notes_add(&agent->report.notes, NOTE_REMARK,
			  "the script changed %s, so what MIOpen keeps there is out of our reach; delete that line",
			  user->redirected);
	}
	if (user->caching_off)
		withhold(agent, NOTE_REMARK, "MIOPEN_DISABLE_CACHE is set, so MIOpen keeps no kernel; unset it");
	if (judge_is_foreign_to_sysdb(agent, user))
		withhold(agent, NOTE_COMMON_FAULT,
			 "the program's libMIOpen is not the one that library names, so sysdb may give it wrong "
			 "kernels");
}

/* A script that copies a database in copies its records too, and those bear no mark. */
static void taint_records_beside(struct agent *agent, const struct slot *database)
{
	list_for_each(slot, database->cache->slots) {
		/* The lease may have been taken between the copying of the two. */
		const bool leased_as_found =
			(slot->state == SLOT_ARMED || slot->state == SLOT_WANTED) && !slot->placed && !slot->image;

		if ((slot->state == SLOT_OPEN || leased_as_found) && !files_are_sqlite(slot->kind) &&
		    slots_stamp(slot).size)
			taint_as_foreign(agent, slot);
	}
}

/* The same, for records that are first seen after their database, together with the program that follows the copy. */
static bool came_with_database(const struct agent *agent, const struct slot *records)
{
	if (files_are_sqlite(records->kind) || records->ledger.number || records->taint != TAINT_NONE ||
	    !users_has_newcomer(agent, records->cache))
		return false;
	list_for_each(slot, records->cache->slots)
		if (files_are_sqlite(slot->kind) && slot->state != SLOT_LOST && slot->taint == TAINT_FOREIGN)
			return true;
	return false;
}

void judge_slot(struct agent *agent, struct slot *slot, struct verdict verdict)
{
	const struct stamp stamp = slots_stamp(slot);
	const bool copied = slot->copied || (slot->marked && dbfile_mark(slot->fd) != agent->mark) ||
			    came_with_database(agent, slot);

	/* Its writer may have started after the scan, so only a scan that follows the change can show that it is gone.
	 */
	slot->suspected = !slot->suspected && verdict.kind == USERS_NONE && !copied && !slot->ledger.number &&
			  slot->taint == TAINT_NONE && agent->phase == AGENT_SERVING &&
			  !stamp_equal(stamp, slot->ledger.vouched);
	if (slot->suspected) {
		slot->cache->review_at = 0;
		return;
	}
	if (stamp_equal(stamp, slot->ledger.vouched)) {
		/* Whoever opened it to write has closed it unchanged. */
		slot->copied &= slot->state == SLOT_OPEN;
		return;
	}
	if (!stamp.size && !stamp.wal_size && verdict.kind == USERS_NONE) {
		slots_disown(agent, slot, TAINT_NONE);
		slot->marked = false;
		/* Unless it is leased again, whoever emptied it may be about to write. */
		slot->copied &= slot->state == SLOT_OPEN;
	} else if (copied || verdict.kind == USERS_NONE) {
		agent->report.used = true;
		if (slot->taint != TAINT_FOREIGN && verdict.kind != USERS_NONE && files_are_sqlite(slot->kind))
			taint_records_beside(agent, slot);
		/* What two builds wrote stays spoilt, whoever else has a hand in it. */
		if (copied || slot->taint != TAINT_SPOILT)
			taint_as_foreign(agent, slot);
	} else if (slot->taint == TAINT_NONE && judge_is_sound(slot, verdict)) {
		judge_work_of_one_build(agent, slot, verdict.user);
	} else if (slot->taint == TAINT_NONE) {
		slots_disown(agent, slot, TAINT_SPOILT);
		judge_explain(agent, verdict);
	}
	if (slot->ledger.number && *slot->cache->version)
		text_copy(slot->ledger.build.version, FILE_VERSION_SIZE, slot->cache->version);
	slots_vouch(agent, slot, stamp);
}
