#include "store/room.h"

#include <sys/prctl.h>
#include <time.h>

#include "store/evict.h"
#include "store/last_size.h"
#include "store/meta.h"
#include "store/sweep.h"
#include "util/number.h"
#include "util/process.h"

enum {
	/* While the room that is left fills up, so many savers are expected to measure. That none does has a chance of
	 * e to the minus this. */
	EXPECTED_MEASUREMENTS = 16,
	/* People and older releases change a store without a thought of the last size. */
	TRUSTED_SECONDS = 3600,
	TRUSTED_TO_REFUSE_SECONDS = 60,
	/* An eviction frees this part of the room, so that the next is far off. */
	FREED_PART = 8,
	MOST_EVICTIONS = 4,
	MOST_ROUNDS = 16,
	WAIT_MS = 2000,
	LONGEST_SECONDS = 3600,
};

struct room_terms room_terms_of(const struct settings *settings)
{
	return (struct room_terms){ .max_store = settings->max_store,
				    .is_set = settings->source[KEY_MAX_STORE] != FROM_DEFAULT };
}

struct room_terms room_terms_of_step(const struct settings *settings, uint64_t job)
{
	struct room_terms terms = room_terms_of(settings);

	terms.in_a_step = true;
	terms.job = job;
	return terms;
}

static uint64_t cap_of(const struct last_size *last_size, struct room_terms terms)
{
	return !terms.is_set && last_size->max_store ? last_size->max_store : terms.max_store;
}

/* What a saver's kernels may take. */
static uint64_t room_of(const struct last_size *last_size, struct room_terms terms)
{
	return left_of(cap_of(last_size, terms), last_size->bytes - last_size->evictable);
}

static bool is_younger(const struct last_size *last_size, int seconds)
{
	return last_size->time > time(NULL) - seconds && last_size->time < time(NULL) + seconds;
}

/* One saver's time with the lease. */
struct keeper {
	const struct room_request *request;
	struct dir meta;
	struct lease lease;
	struct last_size last_size;
	struct measurement found;
};

static void free_keeper(struct keeper *keeper)
{
	lease_end(&keeper->lease);
	dir_close(&keeper->meta);
	measurement_free(&keeper->found);
}

static int measure(struct keeper *keeper, struct error *err)
{
	const struct room_request *request = keeper->request;
	struct last_size *last_size = &keeper->last_size;

	if (measurement_take(&keeper->found, request->store, request->shelf->name, &keeper->lease, err) < 0)
		return -1;
	last_size->time = time(NULL);
	last_size->bytes = keeper->found.bytes;
	last_size->evictable = keeper->found.evictable_bytes;
	return 0;
}

static int write_last_size(struct keeper *keeper, struct error *err)
{
	return last_size_write(&keeper->last_size, &keeper->found, keeper->request->store, &keeper->meta, err);
}

/* The first look, before the segment is added. */
static int take_reading(struct keeper *keeper, struct error *err)
{
	const struct room_terms terms = keeper->request->terms;
	struct last_size *last_size = &keeper->last_size;
	struct error ignored;

	if (measure(keeper, err) < 0)
		return -1;
	/* It has grown under a greater cap than this saver can see. */
	if (!last_size->known && !terms.is_set && last_size->bytes > terms.max_store)
		last_size->max_store = last_size->bytes + last_size->bytes / 4;
	last_size->known = true;
	write_last_size(keeper, &ignored);
	return 0;
}

static bool is_over(const struct keeper *keeper)
{
	return keeper->last_size.evictable &&
	       keeper->last_size.bytes > cap_of(&keeper->last_size, keeper->request->terms);
}

static int evict_once(struct keeper *keeper, struct error *err)
{
	const struct room_request *request = keeper->request;
	const uint64_t room = room_of(&keeper->last_size, request->terms), roomy = room - room / FREED_PART;
	const uint64_t just_saved = files_traits(request->shelf->file)->holds_kernels ? request->size : 0;
	const struct evict_request eviction = { .store = request->store,
						.shelves = &keeper->found.evictable,
						.in_use = request->shelf,
						.keep = roomy > just_saved ? roomy : just_saved,
						.job = request->terms.job,
						.lease = &keeper->lease };

	return evict(&eviction, err) < 0 ? -1 : measure(keeper, err);
}

/* For after a measurement. */
static int make_room(struct keeper *keeper, struct error *err)
{
	struct error ignored;

	keeper->last_size.unfinished = is_over(keeper);
	/* A full disk must not keep kernels from going. */
	if (keeper->last_size.unfinished)
		write_last_size(keeper, &ignored);
	for (int evictions = 0; is_over(keeper) && evictions < MOST_EVICTIONS; evictions++)
		if (evict_once(keeper, err) < 0)
			return error_wrap(err, "%s is full, and room cannot be made",
					  keeper->request->store->root.path);
	keeper->last_size.unfinished = false;
	write_last_size(keeper, &ignored);
	return 0;
}

static int refuse(const struct room_request *request, const struct last_size *last_size, struct error *err)
{
	const uint64_t cap = cap_of(last_size, request->terms);

	if (request->size > cap)
		return error_refuse(err, EFBIG,
				    "cannot add %s to %s: that alone would pass max_store (%s); raise max_store",
				    text_size(request->size).text, request->store->root.path, text_size(cap).text);
	return error_refuse(err, EFBIG,
			    "%s is full: other names and records take %s and are not evicted, so %s more would pass "
			    "max_store (%s); remove builds with miopen-cache gc, or raise max_store",
			    request->store->root.path, text_size(last_size->bytes - last_size->evictable).text,
			    text_size(request->size).text, text_size(cap).text);
}

/* A segment's name is a hash, so it serves as the lot. */
static bool is_drawn(const struct room_request *request, uint64_t left)
{
	char digits[9];

	text_copy(digits, sizeof digits, request->segment->text);
	return (double)strtoul(digits, NULL, 16) / 0x1p32 * (double)left <=
	       EXPECTED_MEASUREMENTS * (double)request->size;
}

static void judge_outlook(struct room_request *request, const struct last_size *last_size)
{
	const struct room_terms terms = request->terms;
	const bool trusted = is_younger(last_size, TRUSTED_SECONDS);

	if (trusted && !room_of(last_size, terms) && !last_size->evictable)
		request->outlook = ROOM_ENOUGH;
	else if (is_drawn(request, left_of(cap_of(last_size, terms), last_size->bytes)))
		request->outlook = ROOM_IN_DOUBT;
	else if (!trusted || (terms.is_set && terms.max_store != last_size->max_store))
		request->outlook = ROOM_SIZE_OUTDATED;
}

static bool needs_reading(const struct room_request *request, const struct last_size *last_size)
{
	return !last_size->known || last_size->unfinished ||
	       (request->size > room_of(last_size, request->terms) &&
		!is_younger(last_size, TRUSTED_TO_REFUSE_SECONDS));
}

static int consult_last_size(struct keeper *keeper, struct error *err)
{
	const struct room_request *request = keeper->request;
	struct last_size *last_size = &keeper->last_size;

	/* Where nothing can be written, the saving itself will say so. */
	if (meta_open(request->store, NULL, true, &keeper->meta, err) < 0)
		return err->code == ENOENT || err->code == EACCES || err->code == EROFS ? 0 : -1;
	if (last_size_read(last_size, &keeper->meta, request->shelf->name, err) < 0)
		return -1;
	if (!needs_reading(request, last_size) || !lease_take(&keeper->lease, &keeper->meta))
		return 0;
	if (last_size_read(last_size, &keeper->meta, request->shelf->name, err) < 0 || take_reading(keeper, err) < 0)
		return -1;
	/* Or a store in which every eviction fails or is killed would grow without end. */
	return last_size->unfinished && request->size <= cap_of(last_size, request->terms) ? make_room(keeper, err) : 0;
}

int room_admit(struct room_request *request, struct error *err)
{
	cleanup(free_keeper) struct keeper keeper = { .request = request, .meta.fd = -1 };
	const bool is_tuning = files_traits(request->shelf->file)->is_tuning;

	request->outlook = ROOM_ENOUGH;
	/* A full store must still let a bad entry be forgotten. */
	if (request->only_tombstones || request->terms.max_store == UINT64_MAX)
		return 0;
	if (consult_last_size(&keeper, err) < 0 && !is_tuning)
		return -1;
	if (request->size > room_of(&keeper.last_size, request->terms) && !is_tuning)
		return refuse(request, &keeper.last_size, err);
	judge_outlook(request, &keeper.last_size);
	if (!keeper.lease.dir)
		return 0;
	/* Others may have left their part to this saver meanwhile. */
	lease_end(&keeper.lease);
	if (lease_take_request(&keeper.meta))
		request->outlook = ROOM_IN_DOUBT;
	return 0;
}

static int keep_once(struct keeper *keeper, struct error *err)
{
	const struct room_terms terms = keeper->request->terms;
	cleanup(names_free) struct names names = { 0 };

	if (last_size_read(&keeper->last_size, &keeper->meta, keeper->request->shelf->name, err) < 0 ||
	    (keeper->last_size.known ? measure(keeper, err) : take_reading(keeper, err)) < 0)
		return -1;
	if (terms.is_set)
		keeper->last_size.max_store = terms.max_store;
	if (make_room(keeper, err) < 0 || dir_list(&keeper->meta, &names, err) < 0)
		return -1;
	return sweep_listed(&keeper->meta, &names, &(struct maintenance){ 0 }, &(struct sweep_result){ 0 }, err);
}

/* A saver who found the lease taken has asked before it tried again, so its segment is never overlooked. */
static void keep_while_asked(struct keeper *keeper)
{
	struct error ignored;

	for (int round = 1; keep_once(keeper, &ignored) == 0; round++) {
		lease_end(&keeper->lease);
		if (round == MOST_ROUNDS || !lease_take_request(&keeper->meta) ||
		    !lease_take(&keeper->lease, &keeper->meta))
			return;
	}
	lease_end(&keeper->lease);
}

/* Waits a little, so that a step which ends has usually left the store within its cap. */
static void keep_in_background(struct keeper *keeper)
{
	int done_fd;
	const enum detach_side side = process_detach_and_wait(WAIT_MS, &done_fd);
	if (side == DETACH_GRANDCHILD) {
		process_close_others((int[]){ done_fd, keeper->meta.fd, keeper->request->store->root.fd }, 3);
		process_silence();
		prctl(PR_SET_NAME, "miopen-evict");
		alarm(LONGEST_SECONDS);
		keep_while_asked(keeper);
		_exit(0);
	}
	if (side == DETACH_CALLER)
		keeper->lease.dir = NULL;
}

void room_keep(const struct room_request *request)
{
	cleanup(free_keeper) struct keeper keeper = { .request = request, .meta.fd = -1 };
	struct error ignored;

	if (request->outlook == ROOM_ENOUGH || meta_open(request->store, NULL, true, &keeper.meta, &ignored) < 0)
		return;
	if (!lease_take(&keeper.lease, &keeper.meta)) {
		if (request->outlook != ROOM_IN_DOUBT)
			return;
		lease_ask_again(&keeper.meta);
		if (!lease_take(&keeper.lease, &keeper.meta))
			return;
	}
	(request->terms.in_a_step ? keep_in_background : keep_while_asked)(&keeper);
}

uint64_t room_cap(const struct store *store, struct room_terms terms, bool *remembered)
{
	cleanup_dir struct dir meta = DIR_CLOSED;
	struct last_size last_size = { .known = false };
	struct error ignored;

	if (!terms.is_set && meta_open(store, NULL, false, &meta, &ignored) == 0)
		last_size_read(&last_size, &meta, COMMON_NAME, &ignored);
	if (remembered)
		*remembered = last_size.max_store;
	return cap_of(&last_size, terms);
}

int room_measure_again(struct store *store, struct error *err)
{
	const struct room_request request = { .store = store, .shelf = &(struct shelf){ .name = COMMON_NAME } };
	cleanup(free_keeper) struct keeper keeper = { .request = &request, .meta.fd = -1 };

	if (meta_open(store, NULL, false, &keeper.meta, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (last_size_read(&keeper.last_size, &keeper.meta, COMMON_NAME, err) < 0)
		return -1;
	if (!keeper.last_size.known)
		return 0;
	return measure(&keeper, err) < 0 ? -1 : write_last_size(&keeper, err);
}
