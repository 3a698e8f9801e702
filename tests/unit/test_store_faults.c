/* A kill, an error or another process's work at every single system call of a writer, a compaction and a reader. */
#include "store/listing.h"
#include "store/sweep.h"
#include "support/child.h"
#include "support/intercept.h"
#include "support/storekit.h"

/* LARGE entries take several reads and writes. */
enum {
	OLD = 6,
	LARGE = 6500,
	NEW_KEY = 20000,
	NEW = 5,
	NEVER = -1
};

static const int faults[] = { CALL_KILL, ENOSPC, EDQUOT, EIO, ESTALE };

struct trial {
	struct kit *kit;
	int source;
	unsigned old_keys; /* from 0 on, that the store holds beforehand */
	bool primitive;	   /* no hard links, and renames always replace */
	int at, fault;
	void (*interfere)(struct kit *kit);
	unsigned calls;
	unsigned *saved; /* shared with the child */
	char order[64];	 /* of the calls that make things durable */
};

/* Thousands of forks would each copy the page tables of AddressSanitizer's usual quarantine. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=4";
}

static bool is_rename(long number)
{
#ifdef SYS_renameat
	if (number == SYS_renameat)
		return true;
#endif
	return number == SYS_renameat2;
}

static int decide(void *context, const struct call *call)
{
	struct trial *trial = context;

	trial->calls = call->index + 1;
	if ((int)call->index == trial->at && trial->interfere)
		trial->interfere(trial->kit);
	else if ((int)call->index == trial->at)
		return trial->fault;
	if (trial->primitive && call->number == SYS_linkat)
		return EPERM;
	return trial->primitive && call->number == SYS_renameat2 && call->arguments[4] ? EINVAL : CALL_PROCEED;
}

static void count_saved(void *saved, struct digest digest)
{
	(void)digest;
	++*(unsigned *)saved;
}

static int failure(const struct error *err)
{
	assert_null(strstr(err->text, "saved"));
	assert_between(err->code, 1, 255);
	return err->code;
}

static int run_writer(void *context)
{
	const struct trial *trial = context;
	struct publish_request request = kit_request(trial->kit, &trial->source);
	struct publish_result result;
	struct error err;

	request.saved = count_saved;
	request.context = trial->saved;
	return publish(&request, &result, &err) < 0 ? failure(&err) : 0;
}

static int run_compaction(void *context)
{
	struct kit *kit = ((struct trial *)context)->kit;
	struct compact_result result;
	struct error err;

	return compact_shelf(&kit->store, &kit->shelf, true, &result, &err) < 0 ? failure(&err) : 0;
}

static int run_repair(void *context)
{
	struct kit *kit = ((struct trial *)context)->kit;
	struct verify_result result = { 0 };
	struct error err;

	return verify_shelf(&kit->store, &kit->shelf, true, &(struct maintenance){ 0 }, &result, &err) < 0
		       ? failure(&err)
		       : 0;
}

/* It may fail, but must not succeed with less. */
static int run_reader(void *context)
{
	const struct trial *trial = context;
	cleanup_reading struct reading reading = { 0 };
	struct error err;

	if (kit_try_read(trial->kit, &reading, &err) < 0)
		return failure(&err);
	assert_int_equal(reading.count, trial->old_keys);
	assert_string_equal(reading.damage, "");
	return 0;
}

static void prepare_nothing(struct trial *trial)
{
	trial->old_keys = 0;
}

static void prepare_small(struct trial *trial)
{
	for (trial->old_keys = 0; trial->old_keys < OLD; trial->old_keys += 2)
		kit_publish(trial->kit, kit_range(trial->kit, trial->old_keys, 2));
}

static void prepare_large(struct trial *trial)
{
	static int large = -1;

	if (large < 0)
		large = kit_range(trial->kit, OLD, LARGE);
	prepare_small(trial);
	kit_plant(trial->kit, dup(large), "large.seg");
	trial->old_keys += LARGE;
}

static void prepare_damaged(struct trial *trial)
{
	kit_plant(trial->kit, kit_range(trial->kit, 0, trial->old_keys = OLD), "a.seg");
	kit_flip(kit_path(trial->kit, "a.seg"), 20);
}

/* Makes the writer find its name taken. */
static void prepare_damaged_twin(struct trial *trial)
{
	trial->old_keys = 0;
	kit_publish(trial->kit, dup(trial->source));
	assert_int_equal(truncate(kit_path(trial->kit, NULL), 10), 0);
}

struct scene {
	void (*prepare)(struct trial *trial);
	int (*body)(void *context);
	bool primitive;
	uint64_t faults; /* that the store has beforehand */
};

static void check_store(struct trial *trial, const struct scene *scene, int outcome)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = trial->kit;

	kit_use_store(kit, "store");
	kit_read(kit, &reading);
	assert_between(kit_verify(kit).faults, 0, scene->faults);
	for (unsigned key = 0; key < trial->old_keys; key++)
		assert_int_equal(reading_get(&reading, key).milliseconds, 7);
	if (scene->body != run_writer)
		return;

	assert_true(outcome == 0 ? *trial->saved == NEW : outcome == INTERCEPT_KILLED || !*trial->saved);
	assert_true(reading.count == trial->old_keys + NEW || (reading.count == trial->old_keys && !*trial->saved));
	const struct publish_result retry = kit_publish(kit, dup(trial->source));
	assert_int_equal(retry.written, trial->old_keys + NEW - reading.count);
}

static int play(struct trial *trial, const struct scene *scene)
{
	kit_remove_store(trial->kit);
	scene->prepare(trial);
	*trial->saved = 0;
	return intercept_run(scene->body, decide, trial);
}

static struct trial start_trial(struct kit *kit, const struct scene *scene)
{
	struct trial trial = { .kit = kit,
			       .source = kit_range(kit, NEW_KEY, NEW),
			       .primitive = scene->primitive,
			       .at = NEVER,
			       .saved = child_share(sizeof *trial.saved) };

	assert_int_equal(play(&trial, scene), 0);
	check_store(&trial, scene, 0);
	return trial;
}

static void fail_at_every_call(struct kit *kit, struct scene scene)
{
	struct trial trial = start_trial(kit, &scene);
	const int calls = (int)trial.calls;
	unsigned failures = 0;

	for (trial.at = 0; trial.at < calls; trial.at++) {
		for (size_t i = 0; i < COUNT_OF(faults); i++) {
			trial.fault = faults[i];
			const int outcome = play(&trial, &scene);

			if (outcome && outcome != trial.fault)
				fail_msg("fault %d at call %d ended with %d", trial.fault, trial.at, outcome);
			failures += outcome > 0;
			check_store(&trial, &scene, outcome);
		}
	}
	print_message("%d calls, %u failures\n", calls, failures);
	assert_true(failures > 0);
	close(trial.source);
}

static void the_first_writer_may_fail_anywhere(void **state)
{
	fail_at_every_call(*state, (struct scene){ .prepare = prepare_nothing, .body = run_writer });
	fail_at_every_call(*state, (struct scene){ .prepare = prepare_nothing, .body = run_writer, .primitive = true });
}

static void a_later_writer_may_fail_anywhere(void **state)
{
	fail_at_every_call(*state, (struct scene){ .prepare = prepare_small, .body = run_writer });
	fail_at_every_call(*state, (struct scene){ .prepare = prepare_damaged_twin, .body = run_writer, .faults = 1 });
	fail_at_every_call(*state, (struct scene){ prepare_damaged_twin, run_writer, .primitive = true, .faults = 1 });
}

static void a_compaction_may_fail_anywhere(void **state)
{
	fail_at_every_call(*state, (struct scene){ .prepare = prepare_large, .body = run_compaction });
}

static void a_repair_may_fail_anywhere(void **state)
{
	fail_at_every_call(*state, (struct scene){ .prepare = prepare_damaged, .body = run_repair, .faults = 1 });
}

static void a_reader_takes_no_fault_for_an_empty_store(void **state)
{
	fail_at_every_call(*state, (struct scene){ .prepare = prepare_large, .body = run_reader });
}

static void a_reader_gets_over_a_stale_handle_anywhere(void **state)
{
	const struct scene scene = { .prepare = prepare_large, .body = run_reader };
	struct trial trial = start_trial(*state, &scene);
	const int calls = (int)trial.calls;

	for (trial.at = 0, trial.fault = ESTALE; trial.at < calls; trial.at++)
		assert_int_equal(play(&trial, &scene), 0);
	close(trial.source);
}

static void compact_fully(struct kit *kit)
{
	kit_compact(kit, true);
}

static void save_the_same(struct kit *kit)
{
	kit_publish(kit, kit_range(kit, NEW_KEY, NEW));
}

static void remove_shelf(struct kit *kit)
{
	struct error err;

	kit_use_store(kit, "store");
	assert_works(
		sweep_shelf(&kit->store, &kit->shelf, &(struct maintenance){ 0 }, &(struct sweep_result){ 0 }, &err),
		&err);
}

static void interfere_at_every_call(struct kit *kit, struct scene scene, void (*interfere)(struct kit *kit))
{
	struct trial trial = start_trial(kit, &scene);
	const int calls = (int)trial.calls;

	trial.interfere = interfere;
	for (trial.at = 0; trial.at < calls; trial.at++) {
		assert_int_equal(play(&trial, &scene), 0);
		if (interfere != remove_shelf)
			check_store(&trial, &scene, 0);
		if (interfere == save_the_same)
			assert_int_equal(kit_count_segments(kit), 1);
	}
	close(trial.source);
}

static void a_compaction_at_any_moment_disturbs_nobody(void **state)
{
	int (*const bodies[])(void *) = { run_reader, run_writer, run_compaction };

	for (size_t i = 0; i < COUNT_OF(bodies); i++)
		interfere_at_every_call(*state, (struct scene){ .prepare = prepare_small, .body = bodies[i] },
					compact_fully);
}

static void a_twin_at_any_moment_leaves_one_segment(void **state)
{
	for (int primitive = 0; primitive < 2; primitive++)
		interfere_at_every_call(*state, (struct scene){ prepare_nothing, run_writer, .primitive = primitive },
					save_the_same);
}

static void a_writer_gets_over_losing_its_directory_at_any_moment(void **state)
{
	interfere_at_every_call(*state, (struct scene){ .prepare = prepare_nothing, .body = run_writer }, remove_shelf);
	interfere_at_every_call(*state, (struct scene){ .prepare = prepare_small, .body = run_writer }, remove_shelf);
}

/* A listing is not atomic, and may show neither a compaction's inputs nor its output. */
static int spoil_first_listing(void *context, const struct call *call)
{
	struct trial *trial = context;

	if (call->number == SYS_getdents64 && !trial->calls++)
		return ENOENT;
	return CALL_PROCEED;
}

static void a_reader_does_not_rely_on_one_listing(void **state)
{
	struct trial trial = { .kit = *state };

	prepare_small(&trial);
	assert_int_equal(intercept_run(run_reader, spoil_first_listing, &trial), 0);
}

/* The descriptor that was opened when the store was located is stale for good. */
static int spoil_root(void *context, const struct call *call)
{
	const struct trial *trial = context;

	return call->number == SYS_openat && (int)call->arguments[0] == trial->kit->store.root.fd ? ESTALE
												  : CALL_PROCEED;
}

static void a_reader_gets_over_a_store_that_was_replaced(void **state)
{
	struct trial trial = { .kit = *state };

	prepare_small(&trial);
	assert_int_equal(intercept_run(run_reader, spoil_root, &trial), 0);
}

/* Fails the first `at` opens of segments, as happens while a cached listing shows what is gone. */
static int lose_segments(void *context, const struct call *call)
{
	struct trial *trial = context;
	const bool is_segment = call->number == SYS_openat && (call->arguments[2] & O_NOCTTY);

	return is_segment && trial->at-- > 0 ? trial->fault : CALL_PROCEED;
}

static int run_late_reader(void *context)
{
	cleanup_reading struct reading reading = { .late = true };
	struct error err;

	if (kit_try_read(((struct trial *)context)->kit, &reading, &err) < 0)
		return failure(&err);
	assert_contains(reading.damage, "is listed but is not there");
	return 0;
}

static void a_reader_lists_again_for_lost_files_until_its_deadline(void **state)
{
	struct trial trial = { .kit = *state, .at = 18, .fault = ENOENT };

	prepare_small(&trial);
	assert_int_equal(intercept_run(run_reader, lose_segments, &trial), 0);
	trial.at = INT_MAX;
	assert_int_equal(intercept_run(run_late_reader, lose_segments, &trial), 0);
	trial.fault = ESTALE;
	assert_int_equal(intercept_run(run_late_reader, lose_segments, &trial), ESTALE);
}

/* Before each of the first `at` opens of a segment, a compaction has given all of them other names. */
static int outrun_reader(void *context, const struct call *call)
{
	struct trial *trial = context;
	cleanup_dir struct dir shelf = DIR_CLOSED;
	struct error err;

	if (call->number != SYS_openat || !(call->arguments[2] & O_NOCTTY) || trial->at-- <= 0)
		return CALL_PROCEED;
	assert_works(layout_open_shelf(&trial->kit->store, &trial->kit->shelf, &shelf, &err), &err);
	cleanup(names_free) struct names names = dir_names(&shelf);

	array_for_each(name, &names)
		if (segment_is_name(*name))
			assert_int_equal(renameat(shelf.fd, *name, shelf.fd, listing_merged_name(1).text), 0);
	return CALL_PROCEED;
}

static void a_reader_that_compactions_outrun_does_not_give_up(void **state)
{
	struct trial trial = { .kit = *state, .at = 400 };

	prepare_small(&trial);
	assert_int_equal(intercept_run(run_reader, outrun_reader, &trial), 0);
}

/* F and D: a sync of a file and of a directory. N: something gets its name. U: an unlink. */
static int note_order(void *context, const struct call *call)
{
	struct trial *trial = context;
	const char *letter = "";

	if (strstr(intercept_path(call), "/.meta"))
		return CALL_PROCEED;
	if (call->number == SYS_fsync)
		letter = strstr(intercept_path(call), "/.miopen-cache-") ? "F" : "D";
	else if (call->number == SYS_linkat || is_rename(call->number))
		letter = "N";
	else if (call->number == SYS_unlinkat && strstr(intercept_path(call), "/store"))
		letter = "U";
	if (*letter)
		assert_int_equal(*trial->saved, 0);
	text_append(trial->order, sizeof trial->order, "%s", letter);
	return CALL_PROCEED;
}

static const char *order_of(struct trial *trial, int (*body)(void *context))
{
	*trial->order = '\0';
	*trial->saved = 0;
	assert_int_equal(intercept_run(body, note_order, trial), 0);
	kit_use_store(trial->kit, "store");
	return trial->order;
}

/* A kill cannot show what a power cut would. */
static void everything_is_synced_before_anything_relies_on_it(void **state)
{
	struct trial trial = { *state, kit_range(*state, NEW_KEY, NEW), .saved = child_share(sizeof *trial.saved) };

	assert_string_equal(order_of(&trial, run_writer), "NDNDNDNDNDFNUDN"); /* the last is .meta */
	assert_string_equal(order_of(&trial, run_writer), "D");
	prepare_small(&trial);
	assert_string_equal(order_of(&trial, run_compaction), "FNDUUUU");
	prepare_damaged(&trial);
	assert_string_equal(order_of(&trial, run_repair), "FNDU");
	close(trial.source);
}

static int count_shared_calls(void *context, const struct call *call)
{
	((struct trial *)context)->calls += strstr(intercept_path(call), "/store") != NULL;
	return CALL_PROCEED;
}

static unsigned shared_calls(struct trial *trial, int (*body)(void *context))
{
	trial->calls = 0;
	assert_int_equal(intercept_run(body, count_shared_calls, trial), 0);
	return trial->calls;
}

static void calls_on_shared_storage_do_not_grow_with_the_entries(void **state)
{
	struct trial trial = { .kit = *state, .saved = child_share(sizeof *trial.saved) };
	unsigned reads[2], writes[2];

	for (int i = 0; i < 2; i++) {
		kit_remove_store(trial.kit);
		kit_publish(trial.kit, kit_range(trial.kit, 0, trial.old_keys = i ? 20000 : 2));
		trial.source = kit_range(trial.kit, trial.old_keys / 2, trial.old_keys);
		reads[i] = shared_calls(&trial, run_reader);
		writes[i] = shared_calls(&trial, run_writer);
		close(trial.source);
	}
	print_message("a read takes %u to %u calls, a publish %u to %u\n", reads[0], reads[1], writes[0], writes[1]);
	assert_between(reads[1], reads[0], reads[0] + 12);
	assert_between(writes[1], writes[0], writes[0] + 12);
}

static int run_writer_without_cap(void *context)
{
	const struct trial *trial = context;
	struct publish_request request = kit_request(trial->kit, &trial->source);
	struct publish_result result;
	struct error err;

	request.room.max_store = UINT64_MAX;
	return publish(&request, &result, &err) < 0 ? failure(&err) : 0;
}

static void a_writers_calls_do_not_grow_with_the_segments(void **state)
{
	struct trial trial = { *state, kit_range(*state, NEW_KEY, NEW), .saved = child_share(sizeof *trial.saved) };
	const unsigned segments[] = { 16, 1500 };
	unsigned calls[2];
	char name[32];

	for (int i = 0; i < 2; i++) {
		kit_remove_store(trial.kit);
		for (unsigned number = 0; number < segments[i]; number++) {
			text_format(name, sizeof name, "%027x.seg", number);
			kit_plant(trial.kit, kit_range(trial.kit, 0, 1), name);
		}
		calls[i] = shared_calls(&trial, run_writer_without_cap);
	}
	close(trial.source);
	assert_between(calls[1], 1, calls[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(the_first_writer_may_fail_anywhere),
		test_with_kit(a_later_writer_may_fail_anywhere),
		test_with_kit(a_compaction_may_fail_anywhere),
		test_with_kit(a_repair_may_fail_anywhere),
		test_with_kit(a_reader_takes_no_fault_for_an_empty_store),
		test_with_kit(a_reader_gets_over_a_stale_handle_anywhere),
		test_with_kit(a_compaction_at_any_moment_disturbs_nobody),
		test_with_kit(a_twin_at_any_moment_leaves_one_segment),
		test_with_kit(a_writer_gets_over_losing_its_directory_at_any_moment),
		test_with_kit(a_reader_does_not_rely_on_one_listing),
		test_with_kit(a_reader_lists_again_for_lost_files_until_its_deadline),
		test_with_kit(a_reader_that_compactions_outrun_does_not_give_up),
		test_with_kit(a_reader_gets_over_a_store_that_was_replaced),
		test_with_kit(everything_is_synced_before_anything_relies_on_it),
		test_with_kit(calls_on_shared_storage_do_not_grow_with_the_entries),
		test_with_kit(a_writers_calls_do_not_grow_with_the_segments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
