#include "transfer/finish.h"

#include <time.h>

#include "miopen/lockfiles.h"
#include "protocol/environment.h"
#include "transfer/collect.h"
#include "transfer/outbox.h"
#include "transfer/sources.h"
#include "util/clock.h"
#include "util/text.h"

/* In work/: paths, each ended by a NUL. */
#define TMPDIRS_FILE "tmpdirs"
/* In the run directory: marks one that waits for recovery, and since when. */
#define KEPT_FILE "kept"

enum {
	KEPT_BYTES = 256 << 20,
	KEPT_SECONDS = 7 * 86400,
	LOCKS_MS = 500
};

bool finish_collect(const struct step *step, const struct rundir *run, struct report *report, int64_t deadline)
{
	const struct collect_request request = { step, run, NULL, 0 };
	const int keep[] = { RUNDIR_FDS(run) };
	cleanup(child_release) struct child child;
	struct error err;

	child_start(&child, &(struct child_work){ collect_orphaned, &request, sizeof(struct collect_result), keep,
						  COUNT_OF(keep), deadline, NULL, true });
	if (child_wait(&child, &err) < 0) {
		notes_add(&report->notes, NOTE_FAULT, "could not save: %s", err.text);
		report->incomplete = true;
		return err.code == ECHILD;
	}

	const struct collect_result *result = child_result(&child);
	notes_merge(&report->notes, &result->notes);
	notes_merge(&report->notes, &result->failures);
	report->incomplete |= result->dropped || result->busy || result->failures.count;
	return true;
}

bool finish_is_kept(const struct rundir *run)
{
	return faccessat(run->top.fd, KEPT_FILE, F_OK, 0) == 0;
}

static uint64_t kept_by_others(const struct rundir *run)
{
	const struct rundir_prefix prefix = rundir_prefix(NULL, NULL);
	cleanup(names_free) struct names names = { 0 };
	struct error err;
	uint64_t bytes = 0;

	dir_list(&run->local, &names, &err);
	array_for_each(name, &names) {
		cleanup_rundir struct rundir other = RUNDIR_CLOSED;

		if (text_starts_with(*name, prefix.text) && strcmp(*name, run->name) != 0 &&
		    rundir_open_own(&other.top, &run->local, *name, &err) == 0 && finish_is_kept(&other) &&
		    dir_open_at(&other.outbox, &other.top, "outbox", &err) == 0)
			bytes += outbox_bytes(&other);
	}
	return bytes;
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
		text_copy(report->store, sizeof report->store, sources_place(step, false).text);
}

void finish_remember_tmpdir(const struct rundir *run, const char *path)
{
	rundir_append(run, TMPDIRS_FILE, path, strlen(path) + 1);
}

struct lock_request {
	const struct names *tmpdirs, *db_dirs;
};

static int remove_locks(const void *argument, void *result, struct error *err)
{
	const struct lock_request *request = argument;

	(void)result, (void)err;
	/* A program that was never seen has most likely used this one. */
	lockfiles_remove(LOCKFILES_FALLBACK, request->db_dirs);
	array_for_each(tmpdir, request->tmpdirs)
		if (strcmp(*tmpdir, LOCKFILES_FALLBACK) != 0)
			lockfiles_remove(*tmpdir, request->db_dirs);
	return 0;
}

void finish_remove_locks(const struct names *tmpdirs, const struct names *db_dirs)
{
	const struct lock_request request = { tmpdirs, db_dirs };
	cleanup(child_release) struct child child;
	struct error err;

	/* Any other may be on shared storage. */
	const char *place = NULL;
	array_for_each(tmpdir, tmpdirs)
		place = strcmp(*tmpdir, LOCKFILES_FALLBACK) != 0 ? *tmpdir : place;
	child_start(&child,
		    &(struct child_work){ remove_locks, &request, 0, NULL, 0, clock_ms() + LOCKS_MS, place, false });
	child_wait(&child, &err);
}

/* Workers that could not reach the agent made their own caches. */
static void add_lone_caches(const struct rundir *run, struct names *db_dirs)
{
	cleanup_dir struct dir caches = DIR_CLOSED;
	cleanup(names_free) struct names names = { 0 };
	char path[PATH_MAX];
	struct error err;

	if (dir_open_at(&caches, &run->top, CACHES_DIR, &err) < 0)
		return;
	dir_list(&caches, &names, &err);
	array_for_each(name, &names)
		if (text_starts_with(*name, "lone-") && text_format(path, sizeof path, "%s/%s", caches.path, *name))
			names_add(db_dirs, path);
}

static void clean_locks(const struct rundir *run, bool maybe_used)
{
	cleanup(buffer_free) struct buffer paths = { 0 }, caches = { 0 };
	cleanup(names_free) struct names tmpdirs = { 0 }, db_dirs = { 0 };
	char path[PATH_MAX];

	if ((fs_read_file(run->work.fd, TMPDIRS_FILE, 1 << 20, &paths) < 0 && !maybe_used) ||
	    fs_read_file(run->work.fd, RUNDIR_CACHE_NAMES, 1 << 20, &caches) < 0)
		return;
	for (size_t at = 0; at < paths.size; at += strlen((char *)paths.data + at) + 1)
		names_add(&tmpdirs, (char *)paths.data + at);
	for (size_t at = 0; at < caches.size; at += strlen((char *)caches.data + at) + 1)
		if (text_format(path, sizeof path, "%s/" CACHES_DIR "/%s", run->top.path, caches.data + at))
			names_add(&db_dirs, path);
	add_lone_caches(run, &db_dirs);
	finish_remove_locks(&tmpdirs, &db_dirs);
}

static void keep_outbox(const struct rundir *run)
{
	cleanup(names_free) struct names names = { 0 };
	struct error err;

	dir_list(&run->top, &names, &err);
	array_for_each(name, &names)
		if (strcmp(*name, "outbox") != 0 && strcmp(*name, RUNDIR_SETTINGS) != 0 &&
		    strcmp(*name, KEPT_FILE) != 0)
			fs_remove_tree(run->top.fd, *name);
	if (!finish_is_kept(run))
		fs_replace(&run->top, KEPT_FILE, "", 0, &err);
}

void finish_clean(const struct step *step, const struct rundir *run, bool maybe_used)
{
	clean_locks(run, maybe_used);
	if (step_is(step, MODE_PERSIST) && is_worth_keeping(run)) {
		keep_outbox(run);
		return;
	}
	/* A process that the step left running may still be adding files. */
	for (int tries = 0; tries < 3 && fs_remove_tree(run->local.fd, run->name) < 0; tries++)
		;
}
