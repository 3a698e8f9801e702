#include "agent/caches.h"

#include <sys/inotify.h>

#include "agent/slots.h"
#include "protocol/environment.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	COMING = IN_CREATE | IN_MOVED_TO,
	GOING = IN_DELETE | IN_MOVED_FROM,
	FILE_EVENTS = COMING | GOING | IN_MODIFY | IN_CLOSE | IN_EXCL_UNLINK,
	MOST_WATCHES = 8192,
	EMPTY_DATABASE_BYTES = 4 * 4096,
	/* So long a wiped directory must lie still before we add to it unasked. No script sleeps for just this. */
	QUIET_MS = 373,
	/* The least time between two scans for a cache that is in use. No second build compiles anything within it. */
	REVIEW_GAP_MS = 20,
};

void caches_review_by(struct cache *cache, int64_t time)
{
	if (time < cache->review_at)
		cache->review_at = time;
}

void caches_wake_waiting(struct agent *agent)
{
	list_for_each(cache, agent->caches)
		list_for_each(slot, cache->slots)
			if (slot->state == SLOT_WANTED)
				cache->review_at = 0;
}

static int watch_dir(struct agent *agent, const struct dir *dir, uint32_t events)
{
	char path[64];

	text_format(path, sizeof path, "/proc/self/fd/%d", dir->fd);
	const int number = agent->inotify_fd < 0 ? -1 : inotify_add_watch(agent->inotify_fd, path, events);
	if (number < 0 && agent->inotify_fd >= 0)
		agent->watch_error = errno;
	return number;
}

static void watch_files(struct agent *agent, struct cache *cache, const struct dir *dir, const char *prefix)
{
	const int number = agent->watches.count < MOST_WATCHES ? watch_dir(agent, dir, FILE_EVENTS) : -1;
	struct watch *watch;

	array_for_each(known, &agent->watches)
		if (known->number == number)
			return;
	if (number < 0 || !(watch = array_add(&agent->watches)))
		return;
	*watch = (struct watch){ .number = number, .cache = cache };
	text_copy(watch->prefix, sizeof watch->prefix, prefix);
}

static void touch(struct cache *cache, const char *prefix, const char *name)
{
	char file[FILE_PATH_SIZE];
	struct slot *slot = text_format(file, sizeof file, "%s%s", prefix, name) ? slots_get(cache, file) : NULL;
	struct stat status;

	if (!slot)
		return;
	slot->touched = true;
	/* No event tells how this one came. MIOpen cannot have compiled a kernel in the moment that we took to look. */
	if (slot->state == SLOT_ABSENT && slot->kind == FILE_KERNELS &&
	    fstatat(cache->dir.fd, file, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		slot->created = !status.st_size;
		slot->copied = status.st_size > EMPTY_DATABASE_BYTES;
	}
}

/* Newer releases keep their kernels in a directory that is named after their version. */
static void discover_subdirectory(struct agent *agent, struct cache *cache, const char *name)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	cleanup(names_free) struct names names = { 0 };
	char prefix[FILE_PATH_SIZE];
	struct error err;

	if (*name < '0' || *name > '9' || !text_format(prefix, sizeof prefix, "%s/", name) ||
	    dir_open_at(&dir, &cache->dir, name, &err) < 0)
		return;
	watch_files(agent, cache, &dir, prefix);
	dir_list(&dir, &names, &err);
	array_for_each(file, &names)
		touch(cache, prefix, *file);
}

static void discover(struct agent *agent, struct cache *cache)
{
	cleanup(names_free) struct names names = { 0 };
	struct error err;

	dir_list(&cache->dir, &names, &err);
	array_for_each(name, &names) {
		touch(cache, "", *name);
		discover_subdirectory(agent, cache, *name);
	}
}

int caches_open(struct agent *agent, struct error *err)
{
	if (dir_open_at(&agent->caches_dir, &agent->run.top, CACHES_DIR, err) < 0)
		return -1;
	agent->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	agent->watch_error = agent->inotify_fd < 0 ? errno : 0;
	agent->caches_watch = watch_dir(agent, &agent->caches_dir, COMING | GOING);
	return 0;
}

struct cache *caches_find(const struct agent *agent, const char *name)
{
	list_for_each(cache, agent->caches)
		if (!strcmp(cache->name, name))
			return cache;
	return NULL;
}

struct cache *caches_add(struct agent *agent, const char *name, struct error *err)
{
	struct cache *cache = calloc(1, sizeof *cache);

	if (!cache) {
		error_at(err, ENOMEM, "cannot create", &agent->caches_dir, name);
		return NULL;
	}
	if (dir_make_at(&cache->dir, &agent->caches_dir, name, err) < 0) {
		free(cache);
		return NULL;
	}
	text_copy(cache->name, sizeof cache->name, name);
	cache->review_at = CLOCK_NEVER;
	cache->next = agent->caches;
	agent->caches = cache;
	watch_files(agent, cache, &cache->dir, "");
	rundir_append(&agent->run, RUNDIR_CACHE_NAMES, name, strlen(name) + 1);
	return cache;
}

void caches_place(struct agent *agent, struct cache *cache, bool before_use)
{
	array_for_each(file, &agent->files) {
		struct slot *slot = slots_get(cache, *file);

		if (!slot || slot->state != SLOT_ABSENT)
			continue;
		slots_place(agent, slot);
		slot->eager = before_use && agent->lease_error && slot->state == SLOT_OPEN;
	}
	cache->restoring = false;
}

bool caches_is_ready(const struct cache *cache)
{
	list_for_each(slot, cache->slots)
		if (slot->eager)
			return false;
	return true;
}

bool caches_is_replaced(const struct agent *agent, const struct cache *cache)
{
	struct stat own, named;
	const bool exists = fstatat(agent->caches_dir.fd, cache->name, &named, AT_SYMLINK_NOFOLLOW) == 0;

	if (cache->dir.fd < 0)
		return exists;
	return !exists || fstat(cache->dir.fd, &own) < 0 || own.st_ino != named.st_ino;
}

bool caches_are_gone(const struct agent *agent)
{
	struct stat status;

	return fstat(agent->run.top.fd, &status) == 0 && !status.st_nlink;
}

void caches_reopen(struct agent *agent, struct cache *cache)
{
	struct error err;

	for (size_t i = agent->watches.count; i--;) {
		if (agent->watches.items[i].cache != cache)
			continue;
		inotify_rm_watch(agent->inotify_fd, agent->watches.items[i].number);
		agent->watches.items[i] = agent->watches.items[--agent->watches.count];
	}
	dir_close(&cache->dir);
	if (dir_open_at(&cache->dir, &agent->caches_dir, cache->name, &err) < 0)
		return;
	watch_files(agent, cache, &cache->dir, "");
	discover(agent, cache);
}

static bool has_live_user(const struct agent *agent, const struct cache *cache)
{
	list_for_each(user, agent->users)
		if (user->cache == cache && !user->ended)
			return true;
	return false;
}

/* A newcomer is looked for at once, as it may be gone in a moment. Look-ups never cost over a tenth of the time. */
static void schedule_review(struct agent *agent, struct cache *cache)
{
	const int64_t gap = has_live_user(agent, cache) ? REVIEW_GAP_MS + 10 * agent->scan_ms : 1 + agent->scan_ms;

	cache->busy = true;
	cache->arm_pause = 0;
	caches_review_by(cache, agent->scanned_at + gap);
}

static void note_wiping(struct cache *cache, bool remade)
{
	cache->restore_at = clock_ms() + QUIET_MS;
	cache->remade = remade;
	cache->scanned_since_wipe = false;
}

/* SQLite makes a journal between creating a database and closing it, and MIOpen renames only its own temporary files.
 * Events keep their order, so both tell a copy from MIOpen's work however late they are read. */
static void note_provenance(struct slot *slot, enum sidecar sidecar, const struct inotify_event *event)
{
	if (sidecar == SIDECAR_TEMP && event->mask & IN_MOVED_FROM)
		slot->cache->temp_cookie = event->cookie;
	if (sidecar == SIDECAR_JOURNAL || sidecar == SIDECAR_WAL)
		slot->created = false;
	if (sidecar != SIDECAR_NONE)
		return;
	slot->opened = !(event->mask & (IN_CREATE | GOING));
	if (event->mask & IN_CREATE) {
		slot->created = files_are_sqlite(slot->kind) && !(slot->placed && slots_is_in_place(slot));
		slot->copied = false;
	}
	if ((event->mask & IN_CLOSE_WRITE && slot->created) ||
	    (event->mask & IN_MOVED_TO && event->cookie != slot->cache->temp_cookie)) {
		slot->copied = true;
		/* A review may have found the file, and vouched for it, before this was read. */
		if (slots_is_in_place(slot))
			slot->ledger.vouched = (struct stamp){ 0 };
	}
}

static void take_file_event(struct agent *agent, const struct watch *watch, const struct inotify_event *event)
{
	struct cache *cache = watch->cache;
	char path[FILE_PATH_SIZE + NAME_MAX], owner[FILE_PATH_SIZE];

	text_format(path, sizeof path, "%s%s", watch->prefix, event->name);

	const enum sidecar sidecar = files_sidecar(path, owner);
	struct slot *slot = event->mask & IN_ISDIR ? NULL : slots_get(cache, sidecar == SIDECAR_NONE ? path : owner);
	if (event->mask & GOING && sidecar == SIDECAR_NONE)
		note_wiping(cache, false);
	if (event->mask & IN_ISDIR && event->mask & COMING && !*watch->prefix) {
		discover_subdirectory(agent, cache, event->name);
		schedule_review(agent, cache);
	}
	/* Each review reads the -wal, and must not call for the next. */
	if (!slot || (sidecar != SIDECAR_NONE && event->mask & IN_CLOSE_NOWRITE))
		return;
	note_provenance(slot, sidecar, event);
	/* Placing and filling make events too. Nobody else can write a file while we hold its lease. */
	if (!slot->copied && slot->state != SLOT_OPEN && slot->state != SLOT_ABSENT &&
	    (sidecar != SIDECAR_NONE || slots_is_in_place(slot)))
		return;
	slot->touched = true;
	schedule_review(agent, cache);
	/* A new entry is rare beside look-ups, and its writer may be a newcomer that is about to end. */
	if (event->mask & IN_MODIFY && sidecar == SIDECAR_NONE)
		caches_review_by(cache, agent->scanned_at + 1 + agent->scan_ms);
}

static void take_event(struct agent *agent, const struct inotify_event *event)
{
	struct cache *named = event->wd == agent->caches_watch && event->len ? caches_find(agent, event->name) : NULL;

	if (named && caches_is_replaced(agent, named)) {
		note_wiping(named, event->mask & COMING);
		schedule_review(agent, named);
	}
	if (event->mask & IN_Q_OVERFLOW) {
		list_for_each(cache, agent->caches) {
			discover(agent, cache);
			schedule_review(agent, cache);
		}
	}
	for (size_t i = 0; i < agent->watches.count && event->len; i++) {
		if (agent->watches.items[i].number == event->wd) {
			const struct watch watch = agent->watches.items[i];

			take_file_event(agent, &watch, event);
			break;
		}
	}
}

void caches_read_events(struct agent *agent)
{
	char events[16384] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t size;

	/* Bounded, so that a program that never stops making events cannot keep an opener waiting. */
	for (int reads = 0; reads < 64 && (size = read(agent->inotify_fd, events, sizeof events)) > 0; reads++) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const struct inotify_event *)at;

			take_event(agent, event);
			at += sizeof *event + event->len;
		}
	}
}

void caches_review_at_end(struct agent *agent)
{
	caches_read_events(agent);
	list_for_each(cache, agent->caches) {
		bool unleased = cache->review_at != CLOCK_NEVER;

		list_for_each(slot, cache->slots)
			unleased |= slot->state == SLOT_OPEN;
		if (unleased)
			cache->review_at = 0;
	}
}

void caches_release_all(struct agent *agent)
{
	list_for_each(cache, agent->caches)
		list_for_each(slot, cache->slots)
			if (slot->state == SLOT_ARMED || slot->state == SLOT_WANTED)
				slots_release(slot);
}
