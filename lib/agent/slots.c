#include "agent/slots.h"

#include "agent/images.h"
#include "agent/users.h"
#include "transfer/fill.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	MOST_SLOTS = 1024
};

struct slot *slots_get(struct cache *cache, const char *file)
{
	const enum file_kind kind = files_kind(file);
	size_t count = 0;

	if (kind == FILE_UNKNOWN)
		return NULL;
	list_for_each(slot, cache->slots) {
		if (slot->state != SLOT_LOST && !strcmp(slot->ledger.file, file))
			return slot;
		count++;
	}

	struct slot *slot = count < MOST_SLOTS ? calloc(1, sizeof *slot) : NULL;
	if (!slot)
		return NULL;
	*slot = (struct slot){ .next = cache->slots, .cache = cache, .kind = kind, .fd = -1 };
	text_copy(slot->ledger.cache, sizeof slot->ledger.cache, cache->name);
	text_copy(slot->ledger.file, sizeof slot->ledger.file, file);
	cache->slots = slot;
	return slot;
}

/* Opens the file without following a link in either part of its path. */
static int open_file(const struct slot *slot, int flags)
{
	const char *file = slot->ledger.file, *slash = strchr(file, '/');
	cleanup_dir struct dir parent = DIR_CLOSED;
	char name[FILE_PATH_SIZE];
	struct error err;

	if (!slash)
		return fs_open_regular(slot->cache->dir.fd, file, flags);
	text_format(name, sizeof name, "%.*s", (int)(slash - file), file);
	if ((flags & O_CREAT ? dir_make_at : dir_open_at)(&parent, &slot->cache->dir, name, &err) < 0)
		return -1;
	return fs_open_regular(parent.fd, slash + 1, flags);
}

struct stamp slots_stamp(const struct slot *slot)
{
	return stamp_take(slot->fd, slot->state == SLOT_LOST ? -1 : slot->cache->dir.fd, slot->ledger.file);
}

static int guard_of(const struct agent *agent, const struct slot *slot)
{
	return slot->kind == FILE_KERNELS ? agent->guard_fd : -1;
}

bool slots_arm(struct agent *agent, struct slot *slot)
{
	if (agent->lease_error)
		return true;
	if (fcntl(slot->fd, F_SETLEASE, F_WRLCK) == 0)
		slot->state = SLOT_ARMED;
	else if (errno == EAGAIN)
		return false;
	else if (errno != EACCES)
		agent->lease_error = errno;
	return true;
}

void slots_release(struct slot *slot)
{
	fcntl(slot->fd, F_SETLEASE, F_UNLCK);
	slot->state = SLOT_OPEN;
}

void slots_place(struct agent *agent, struct slot *slot)
{
	if (slot->state != SLOT_ABSENT || (slot->fd = open_file(slot, O_RDWR | O_CREAT | O_EXCL)) < 0)
		return;
	slot->state = SLOT_OPEN;
	slot->placed = true;
	/* If MIOpen has opened it in this instant, it is just a new file. */
	if (slots_arm(agent, slot) && guard_of(agent, slot) >= 0)
		slot->marked = fs_copy(slot->fd, agent->guard_fd) == 0;
	slot->ledger.vouched = slots_stamp(slot);
}

bool slots_adopt(struct slot *slot)
{
	slot->fd = open_file(slot, O_RDWR);
	if (slot->fd < 0)
		return false;
	slot->state = SLOT_OPEN;
	slot->ledger.vouched = (struct stamp){ 0 };
	return true;
}

void slots_follow(struct slot *slot)
{
	const int fd = open_file(slot, O_RDWR);

	if (fd < 0)
		return;
	close_fd(&slot->fd);
	slot->fd = fd;
	slot->ledger.filled = 0;
}

bool slots_is_in_place(const struct slot *slot)
{
	struct stat own, named;

	return fstat(slot->fd, &own) == 0 &&
	       fstatat(slot->cache->dir.fd, slot->ledger.file, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       own.st_ino == named.st_ino;
}

void slots_find_wanted(struct agent *agent)
{
	list_for_each(cache, agent->caches) {
		list_for_each(slot, cache->slots) {
			if (slot->state == SLOT_ARMED && fcntl(slot->fd, F_GETLEASE) != F_WRLCK) {
				slot->state = SLOT_WANTED;
				cache->review_at = 0;
			}
		}
	}
}

static bool is_collected_at_all(const struct agent *agent)
{
	const struct step *step = agent->step;

	return step_is(step, MODE_PERSIST) || (step_is(step, MODE_READONLY) && step->settings.report == REPORT_VERBOSE);
}

bool slots_is_dirty(const struct agent *agent, const struct slot *slot)
{
	return is_collected_at_all(agent) && slot->ledger.number && slot->state != SLOT_FILLING &&
	       !stamp_equal(slot->collected, slot->ledger.vouched);
}

bool slots_is_held_by(const struct slot *slot, const struct user *user)
{
	return slot->ledger.number && !strcmp(slot->ledger.build.id, user->build.id) &&
	       (slot->kind != FILE_FIND || !strcmp(slot->ledger.switches, user->switches));
}

void slots_disown(struct agent *agent, struct slot *slot, enum taint taint)
{
	/* A collector that is at work on the file sees by this that it must drop what it read. */
	if (slot->recorded)
		ledger_remove(&slot->ledger, &agent->run.work);
	slot->recorded = false;
	slot->ledger.number = 0;
	if (slot->taint != TAINT_FOREIGN || taint == TAINT_NONE)
		slot->taint = taint;
}

void slots_hold(struct agent *agent, struct slot *slot, const struct build *build, const char *switches,
		const struct image *image)
{
	struct ledger *ledger = &slot->ledger;

	slots_disown(agent, slot, TAINT_NONE);
	ledger->number = ++agent->last_number;
	ledger->build = *build;
	text_copy(ledger->switches, sizeof ledger->switches, slot->kind == FILE_FIND ? switches : "");
	ledger->baseline = image && (image->state == IMAGE_READY || image->state == IMAGE_EMPTY) ? image->number : 0;
	ledger->filled = 0;
	slot->collected = (struct stamp){ 0 };
}

void slots_vouch(struct agent *agent, struct slot *slot, struct stamp stamp)
{
	struct error err;

	if (stamp_equal(stamp, slot->ledger.vouched))
		return;
	slot->ledger.vouched = stamp;
	if (slots_is_dirty(agent, slot))
		slot->recorded |= ledger_write(&slot->ledger, &agent->run.work, &err) == 0;
}

static void drop_copy(struct agent *agent, struct slot *slot)
{
	if (slot->image)
		images_return_copy(agent, slot->image);
	slot->image = NULL;
}

void slots_retire(struct agent *agent, struct slot *slot)
{
	if (slot->recorded) {
		images_expire(agent, slot->ledger.file, slot->ledger.build.id);
		names_add_once(&agent->files, slot->ledger.file);
	}
	drop_copy(agent, slot);
	slots_disown(agent, slot, slots_stamp(slot).size ? TAINT_SPOILT : TAINT_NONE);
}

void slots_lose(struct agent *agent, struct slot *slot)
{
	if (slot->state != SLOT_OPEN)
		slots_release(slot);
	slot->state = SLOT_LOST;
	slot->eager = false;
	agent->collect_wanted |= slots_is_dirty(agent, slot);
}

void slots_sweep(struct agent *agent, struct cache *cache)
{
	for (struct slot **link = &cache->slots, *slot; (slot = *link);) {
		if (slot->state != SLOT_LOST || slots_is_dirty(agent, slot)) {
			link = &slot->next;
			continue;
		}
		slots_retire(agent, slot);
		close_fd(&slot->fd);
		*link = slot->next;
		free(slot);
	}
}

static void end_fill(struct agent *agent, struct slot *slot)
{
	slot->collected = slot->ledger.vouched = slots_stamp(slot);
	slot->created = slot->copied = slot->eager = false;
	slots_release(slot);
	/* If its opener has gone meanwhile, the lease is due again. */
	if (users_verdict(agent, slot->cache, false).kind == USERS_NONE)
		slot->cache->review_at = 0;
}

void slots_fill(struct agent *agent, struct slot *slot, const struct build *build, const char *switches,
		struct image *image)
{
	cleanup_close int image_fd = -1;
	struct error err;

	slot->had_content = slots_stamp(slot).size > 0;
	drop_copy(agent, slot);
	if (build)
		slots_hold(agent, slot, build, switches, image);
	else
		slots_disown(agent, slot, TAINT_SPOILT);
	if (image && image->state == IMAGE_READY && (image_fd = images_take_copy(agent, image, &err)) < 0)
		report_cold(&agent->report, NOTE_FAULT, "%s", err.text);
	slot->image = image_fd >= 0 ? image : NULL;
	slot->marked = false;
	if (image_fd < 0 && !slot->had_content) {
		end_fill(agent, slot);
		return;
	}

	const struct fill_request request = {
		.cache = &slot->cache->dir,
		.file = slot->ledger.file,
		.fd = slot->fd,
		.image_fd = image_fd,
		.guard_fd = guard_of(agent, slot),
		.has_long_lines = image && image->has_long_lines,
		.leased = !agent->lease_error,
	};
	const int keep[] = { request.cache->fd, request.fd, request.image_fd, request.guard_fd };
	slot->state = SLOT_FILLING;
	child_start(&slot->fill,
		    &(struct child_work){ fill_file, &request, 0, keep, COUNT_OF(keep), CLOCK_NEVER, NULL, false });
}

/* After a failed fill the file may still hold its last holder's entries. */
static bool empty_now(const struct agent *agent, const struct slot *slot)
{
	return guard_of(agent, slot) < 0 && proc_holds_lease(slot->fd) && ftruncate(slot->fd, 0) == 0;
}

static void take_fill(struct agent *agent, struct slot *slot, int outcome, const struct error *err)
{
	agent->report.phase_us[PHASE_FILL] += clock_us() - slot->fill.started;
	child_release(&slot->fill);
	if (outcome == 0 && slot->image) {
		images_count(agent, slot->image);
		if (slot->kind != FILE_PERF_SQL)
			slot->ledger.filled =
				(int64_t)(slot->kind == FILE_KERNELS ? slot->image->entries : slot->image->bytes);
	}
	slot->marked = files_are_sqlite(slot->kind) && outcome == 0 && (slot->image || guard_of(agent, slot) >= 0);
	if (outcome < 0) {
		report_cold(&agent->report, NOTE_FAULT, "%s", err->text);
		drop_copy(agent, slot);
	}
	if (outcome < 0 && slot->had_content && !empty_now(agent, slot)) {
		slots_disown(agent, slot, TAINT_SPOILT);
		notes_add(&agent->report.notes, NOTE_FAULT, "nothing from %s is published", slot->ledger.file);
		agent->report.incomplete = true;
	}
	end_fill(agent, slot);
	/* What MIOpen wrote without waiting for us is still to be reviewed and collected. */
	if (outcome < 0)
		slot->collected = slot->ledger.vouched = (struct stamp){ 0 };
}

void slots_advance(struct agent *agent)
{
	list_for_each(cache, agent->caches) {
		list_for_each(slot, cache->slots) {
			struct error err;
			const int outcome = slot->state == SLOT_FILLING ? child_check(&slot->fill, &err) : 1;

			if (outcome <= 0)
				take_fill(agent, slot, outcome, &err);
		}
	}
}
