#include "transfer/exchange.h"

#include "transfer/collect.h"
#include "transfer/give_back.h"
#include "transfer/give_records.h"
#include "transfer/outbox.h"
#include "transfer/stock.h"
#include "util/clock.h"

#define EXCHANGE_LOCK "exchange"

enum {
	/* For a process that something has left running, and that keeps writing. */
	LAST_TRIES = 20,
	LAST_PAUSE_MS = 5,
	/* After its deadline, a process still waits this long for its copies. */
	COPYING_MS = 1500,
	AMPLE_BYTES = 256 << 20
};

static void collection_free(struct collection *collection)
{
	baseline_free(&collection->taken);
}

/* The outbox takes at most half of what the disk can spare, but always one batch. */
static bool must_wait_for_space(const struct exchange_request *request)
{
	const uint64_t headroom = space_headroom(request->run);

	return request->waits_for_space && headroom < AMPLE_BYTES && outbox_bytes(request->run) > headroom;
}

static void note_failure(struct collection *collection, const struct error *err)
{
	notes_add(&collection->notes, NOTE_FAULT, "could not save: %s", err->text);
	collection->dropped = true;
}

/* A program that follows another is to get all that the other made. */
static bool is_awaited(const struct exchange_request *request)
{
	bool any = false;

	for (size_t i = 0; i < request->count; i++) {
		if (request->items[i].role == ROLE_WAITING && clock_ms() >= request->items[i].deadline)
			return false;
		any |= request->items[i].role == ROLE_WAITING;
	}
	return any;
}

static void collect_item(const struct exchange_request *request, struct collection *collection, size_t index,
			 struct exchange_result *result)
{
	const struct exchange_item *item = &request->items[index];
	struct exchange_outcome *outcome = &result->outcomes[index];
	cleanup_process struct process process = PROCESS_CLOSED;
	cleanup(names_free) struct names files = { 0 };
	enum collected collected = COLLECTED_SOME;
	struct error err;

	if (process_open(&process, request->run, item->process, &err) < 0) {
		outcome->is_done = true;
		return;
	}
	result->unwatched |= !process_list_files(&process, item->role == ROLE_ENDED ? -1 : request->watch_fd, &files);
	outcome->has_tuned = process_has_new_tuning(&process, &files) || process_is_forced(&process);
	do {
		if ((result->needs_space = must_wait_for_space(request)))
			break;
		collected = collect_process(collection, &process, &files, &err);
	} while (collected == COLLECTED_SOME && item->role == ROLE_ENDED && is_awaited(request));
	/* A later round or the last one tries again. */
	outcome->has_failed = collected == COLLECTED_FAILED;
	outcome->is_done = collected == COLLECTED_ALL;
	result->has_more |= collected == COLLECTED_SOME && !result->needs_space;
}

static void fill_item(const struct exchange_request *request, struct giving *giving, size_t index,
		      struct exchange_result *result)
{
	const struct exchange_item *item = &request->items[index];
	struct exchange_outcome *outcome = &result->outcomes[index];
	cleanup_process struct process process = PROCESS_CLOSED;
	cleanup(names_free) struct names files = { 0 };
	struct error err;

	if (process_open(&process, request->run, item->process, &err) < 0) {
		result->fill_error = err;
		return;
	}
	if (give_first_records(giving, &process, &err) < 0)
		result->fill_error = err;
	const enum lookup kernels = process.profile.is_known
					    ? give_first_kernels(giving, &process, item->deadline + COPYING_MS, &err)
					    : LOOKUP_NONE;

	if (kernels == LOOKUP_FAILED)
		result->fill_error = err;
	result->unwatched |= !process_list_files(&process, request->watch_fd, &files);
	*outcome = (struct exchange_outcome){ .is_done = true,
					      .has_kernels = kernels == LOOKUP_FOUND,
					      .answer = process.profile.answer };
}

static void deliver_item(const struct exchange_request *request, struct giving *giving, size_t index)
{
	cleanup_process struct process process = PROCESS_CLOSED;
	struct error err = { .code = 0 };

	if (process_open(&process, request->run, request->items[index].process, &err) < 0 ||
	    process_is_task_cache(&process) || !process_trust_now(&process).kernels)
		return;
	const enum extent kernels = give_more_kernels(giving, &process, &err);

	if (kernels == EXTENT_FAILED || (kernels == EXTENT_ALL && give_more_records(giving, &process, &err) < 0))
		giving->has_more |= err.code == EBUSY;
}

/* Whether a process could use what another has compiled. */
static bool has_company(const struct exchange_request *request)
{
	for (size_t i = 0; i < request->count; i++)
		if (request->items[i].role == ROLE_WAITING ||
		    (request->items[i].role == ROLE_RUNNING && request->count > 1))
			return true;
	return false;
}

static void give_back_if_low(const struct exchange_request *request, struct exchange_result *result)
{
	result->gave_back = give_back_applies(request->step) && space_is_low(request->run) &&
			    give_back_kernels(request->run, &result->notes);
}

int exchange_round(const void *argument, void *result_memory, struct error *err)
{
	const struct exchange_request *request = argument;
	struct exchange_result *result = result_memory;
	cleanup_unlock int lock_fd = rundir_lock(request->run, EXCHANGE_LOCK);
	cleanup_space struct space space = { .step = request->step, .run = request->run, .owner = "round" };
	cleanup(collection_free) struct collection collection = {
		.step = request->step, .run = request->run, .shares = request->shares, .space = &space
	};
	static struct giving giving;
	struct error ignored;

	giving = (struct giving){ .step = request->step, .run = request->run, .space = &space };
	give_back_if_low(request, result);
	collection.notes = result->notes;
	for (size_t i = 0; i < request->count; i++)
		if (request->items[i].role != ROLE_WAITING)
			collect_item(request, &collection, i, result);
	/* The next thing may be killed. */
	result->notes = collection.notes;
	result->dropped = collection.dropped;
	if (has_company(request))
		stock_release_compiled(request->run);
	if (has_company(request) && collection.lacked_room)
		notes_add(&result->notes, NOTE_REMARK, "not all entries fit on the node, %s",
			  space_limits(request->step).text);
	if (stock_take_inbox(&space, &result->notes, err) < 0) {
		result->has_more |= err->code == EBUSY;
		result->fill_error = *err;
	}
	for (size_t i = 0; i < request->count; i++)
		if (request->items[i].role == ROLE_WAITING)
			fill_item(request, &giving, i, result);
	for (size_t i = 0; i < request->count && request->delivers; i++)
		if (request->items[i].role == ROLE_RUNNING)
			deliver_item(request, &giving, i);
	array_for_each(name, &request->expected) {
		cleanup_process struct process expected = PROCESS_CLOSED;

		if (process_open(&expected, request->run, *name, &ignored) == 0)
			give_prepare_records(&giving, &expected);
	}
	notes_merge(&result->notes, &giving.notes);
	result->shared = giving.shared;
	result->has_more |= giving.has_more;
	result->gave_back &= !space.taken;
	return 0;
}

bool exchange_has_processes(const struct rundir *run)
{
	cleanup(names_free) struct names names = dir_names_at(&run->top, PROCESSES_DIR);
	return names.count > 0;
}

static void collect_rest(const struct exchange_request *request, struct collection *collection, const char *name,
			 struct exchange_result *result)
{
	cleanup_process struct process process = PROCESS_CLOSED;
	cleanup(names_free) struct names files = { 0 };
	enum collected collected = COLLECTED_SOME;
	struct error err;

	if (process_open(&process, request->run, name, &err) < 0)
		return;
	process_list_files(&process, -1, &files);
	for (int tries = 0; collected == COLLECTED_SOME && tries < LAST_TRIES;) {
		if ((result->needs_space = must_wait_for_space(request)))
			return;
		err.code = 0;
		collected = collect_process(collection, &process, &files, &err);
		if (collected == COLLECTED_SOME && err.code == EAGAIN && tries++)
			clock_sleep(LAST_PAUSE_MS);
	}
	if (collected != COLLECTED_ALL)
		note_failure(collection, &err);
}

int exchange_last(const void *argument, void *result_memory, struct error *err)
{
	const struct exchange_request *request = argument;
	struct exchange_result *result = result_memory;
	cleanup_unlock int lock_fd = rundir_lock(request->run, EXCHANGE_LOCK);
	cleanup(collection_free) struct collection collection = { .step = request->step,
								  .run = request->run,
								  .is_last = true };
	cleanup(names_free) struct names names = dir_names_at(&request->run->top, PROCESSES_DIR);

	(void)err;
	/* Nobody needs them now, and collecting may need their space. */
	if (give_back_applies(request->step) && space_is_low(request->run))
		give_back_kernels(request->run, &(struct notes){ 0 });
	array_for_each(name, &names)
		if (!result->needs_space)
			collect_rest(request, &collection, *name, result);
	result->notes = collection.notes;
	result->dropped = collection.dropped;
	return 0;
}

void exchange_add_to_report(const struct exchange_result *result, struct report *report)
{
	notes_merge(&report->notes, &result->notes);
	report->incomplete |= result->dropped;
	counts_merge(&report->shared, &result->shared);
}
