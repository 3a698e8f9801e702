#include "transfer/finish.h"

#include <time.h>

#include "miopen/lockfiles.h"
#include "transfer/exchange.h"
#include "transfer/outbox.h"
#include "transfer/sources.h"
#include "util/clock.h"
#include "util/text.h"

/* In a run directory that waits for recovery. Its time says since when. */
#define KEPT_FILE "kept"

enum {
	KEPT_BYTES = 256 << 20,
	KEPT_SECONDS = 7 * 86400
};

static bool save_some(const struct step *step, const struct rundir *run, struct report *report, int64_t deadline)
{
	cleanup(child_release) struct child child;
	struct error err;

	outbox_start_save(&child, step, run, deadline);
	if (child_wait(&child, &err) < 0)
		return false;
	outbox_add_to_report(child_result(&child), report);
	return true;
}

static enum finish_outcome collect_rest(const struct step *step, const struct rundir *run, struct report *report,
					int64_t deadline)
{
	struct exchange_request request = { .step = step, .run = run, .watch_fd = -1, .waits_for_space = true };
	struct error err;

	for (;;) {
		cleanup(child_release) struct child child;

		child_start(&child, &(struct child_work){ .run = exchange_last,
							  .argument = &request,
							  .result_size = sizeof(struct exchange_result),
							  .rundir = run,
							  .deadline = deadline,
							  .ends_with_parent = true });
		if (child_wait(&child, &err) < 0) {
			report->is_uncounted = true;
			if (err.code == ETIMEDOUT)
				return FINISH_LATE;
			notes_add(&report->notes, NOTE_FAULT, "could not save: %s", err.text);
			report->incomplete = true;
			return FINISH_DONE;
		}
		const struct exchange_result *result = child_result(&child);

		report->phase_us[PHASE_EXCHANGE] += clock_us() - child.started;
		exchange_add_to_report(result, report);
		if (!result->needs_space)
			return FINISH_DONE;
		request.waits_for_space = save_some(step, run, report, deadline);
	}
}

enum finish_outcome finish_collect(const struct step *step, const struct rundir *run, struct report *report,
				   int64_t deadline)
{
	report->is_uncounted = false;

	const enum finish_outcome outcome =
		exchange_has_processes(run) ? collect_rest(step, run, report, deadline) : FINISH_DONE;

	report->tally = process_tally(run);
	/* A compiled kernel that has not been collected would pass for one from the cache. */
	if (report->is_uncounted)
		report->tally.loaded = 0;
	report->is_uncounted |= report->tally.uncounted > 0;
	return outcome;
}

bool finish_is_kept(const struct rundir *run)
{
	return faccessat(run->top.fd, KEPT_FILE, F_OK, 0) == 0;
}

static uint64_t kept_by_others(const struct rundir *run)
{
	const struct rundir_prefix prefix = rundir_prefix(NULL, NULL);
	cleanup(names_free) struct names names = dir_names(&run->local);
	struct error err;
	uint64_t bytes = 0;
	array_for_each(name, &names) {
		cleanup_rundir struct rundir other = RUNDIR_CLOSED;

		if (text_starts_with(*name, prefix.text) && strcmp(*name, run->name) != 0 &&
		    rundir_open_own(&other.top, &run->local, *name, &err) == 0 && finish_is_kept(&other) &&
		    dir_open_at(&other.outbox, &other.top, "outbox", &err) == 0)
			bytes += outbox_bytes(&other);
	}
	return bytes;
}

bool finish_is_expired(const struct rundir *run)
{
	struct stat status;

	return (fstatat(run->top.fd, KEPT_FILE, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
		fstat(run->top.fd, &status) == 0) &&
	       time(NULL) - status.st_mtime > KEPT_SECONDS;
}

static bool is_worth_keeping(const struct rundir *run)
{
	const uint64_t bytes = outbox_bytes(run);
	struct stat kept;

	if (fstatat(run->top.fd, KEPT_FILE, &kept, AT_SYMLINK_NOFOLLOW) == 0 &&
	    time(NULL) - kept.st_mtime > KEPT_SECONDS)
		return false;
	return bytes && bytes <= KEPT_BYTES && bytes + kept_by_others(run) <= KEPT_BYTES;
}

static void note_unsaved(const struct rundir *run, const struct error *err, struct report *report)
{
	const char *fate = is_worth_keeping(run) ? "the new entries wait on this node for your next persist step"
						 : "the new entries are too many to keep on this node";

	report->incomplete = true;
	if (strstr(report->cold.text, err->text))
		notes_add(&report->notes, NOTE_COMMON_FAULT, "could not save either; %s", fate);
	else
		notes_add(&report->notes, NOTE_COMMON_FAULT, "could not save: %s; %s", err->text, fate);
}

void finish_save(const struct step *step, const struct rundir *run, struct report *report, int64_t deadline)
{
	if (!step_is(step, MODE_PERSIST))
		return;
	if (outbox_bytes(run)) {
		cleanup(child_release) struct child child;
		struct error err;

		child_await_killed(deadline);
		outbox_start_save(&child, step, run, deadline);
		const int outcome = child_wait(&child, &err);
		report->phase_us[PHASE_SAVE] += clock_us() - child.started;
		if (outcome == 0 || err.code != ETIMEDOUT)
			outbox_add_to_report(child_result(&child), report);
		if (outcome < 0)
			note_unsaved(run, &err, report);
	}
	report->saved = outbox_saved(run);
	if (!*report->store)
		text_copy(report->store, sizeof report->store, sources_storage(step, false).text);
}

/* Only a program without the shim has left any outside the run directory. It also writes its cache, so a directory
 * that is still empty needs no look, but one that a script has removed does. */
static void clean_locks(const struct step *step, const struct rundir *run)
{
	cleanup(names_free) struct names names = { 0 }, db_dirs = { 0 };
	cleanup_dir struct dir caches = DIR_CLOSED;
	char path[PATH_MAX];
	struct error err;

	if (dir_open_at(&caches, &run->top, CACHES_DIR, &err) == 0)
		dir_list(&caches, &names, &err);
	for (unsigned task = 0; task < step->tasks; task++)
		if (text_format(path, sizeof path, "%u", task))
			names_add_once(&names, path);
	array_for_each(name, &names)
		if (unlinkat(caches.fd, *name, AT_REMOVEDIR) < 0 &&
		    text_format(path, sizeof path, "%s/" CACHES_DIR "/%s", run->top.path, *name))
			names_add(&db_dirs, path);
	lockfiles_remove(LOCKFILES_FALLBACK, &db_dirs);
}

static void keep_outbox(const struct rundir *run)
{
	cleanup(names_free) struct names names = dir_names(&run->top);
	struct error err;
	array_for_each(name, &names)
		if (strcmp(*name, "outbox") != 0 && strcmp(*name, RUNDIR_SETTINGS) != 0 &&
		    strcmp(*name, KEPT_FILE) != 0)
			fs_remove_tree(run->top.fd, *name);
	if (!finish_is_kept(run))
		fs_replace(&run->top, KEPT_FILE, "", 0, &err);
}

void finish_clean(const struct step *step, const struct rundir *run)
{
	clean_locks(step, run);
	if (step_is(step, MODE_PERSIST) && is_worth_keeping(run)) {
		keep_outbox(run);
		return;
	}
	/* A process that the step left running may still be adding files. */
	for (int tries = 0; tries < 3 && fs_remove_tree(run->local.fd, run->name) < 0; tries++)
		;
}
