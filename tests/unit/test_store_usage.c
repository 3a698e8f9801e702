/* The counts: each is there exactly once, and their files stay few and small. */
#include <ftw.h>

#include "store/usage.h"
#include "support/child.h"
#include "support/intercept.h"
#include "support/storekit.h"

#define USAGE "v1/.meta/usage"

enum {
	START = 1700000000,
	MOST = 256
};

static struct usage_row row_of(unsigned job)
{
	struct usage_row row = { .time = START + (int64_t)job * 900,
				 .job = job + 1,
				 .uid = 1000 + job % 20,
				 .name = "a\tname\n",
				 .build = last_use_key(KIT_BUILD),
				 .counts = { .steps = 1, .loaded = 3, .compiled = job % 1000 ? 0 : 7 } };

	memset(row.cause, 'x', row.counts.compiled ? sizeof row.cause - 1 : 0);
	return row;
}

static void add_step(const struct kit *kit, unsigned job)
{
	const struct usage_row row = row_of(job);
	struct error err;

	assert_works(usage_add(&kit->store, &row, 1, &err), &err);
}

static void tidy(const struct kit *kit)
{
	struct error err;

	assert_works(usage_tidy(&kit->store, MOST, &err), &err);
}

static unsigned damaged_files;

static void note_damage(void *context, const char *text)
{
	(void)context;
	assert_contains(text, "is damaged");
	damaged_files++;
}

static struct usage_counts total_of(const struct kit *kit, uint64_t job)
{
	struct usage_counts total = { 0 };
	struct usage_rows rows = { 0 };
	struct error err;

	damaged_files = 0;
	assert_works(usage_read(&kit->store, &rows, &(struct maintenance){ .fault = note_damage }, &err), &err);
	array_for_each(row, &rows)
		if (!job || row->job == job)
			usage_counts_add(&total, &row->counts);
	usage_rows_free(&rows);
	return total;
}

static struct kit *with_steps(struct kit *kit, unsigned steps)
{
	kit_remove_store(kit);
	kit_publish(kit, kit_range(kit, 0, 1));
	for (unsigned job = 0; job < steps; job++)
		add_step(kit, job);
	return kit;
}

static uint64_t files, bytes;

static int count_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)place;
	if (type == FTW_F && strstr(path, USAGE)) {
		files++;
		bytes += (uint64_t)status->st_size;
	}
	return 0;
}

static void measure(const struct kit *kit)
{
	files = bytes = 0;
	assert_int_equal(nftw(kit->store.root.path, count_file, 16, FTW_PHYS), 0);
}

static void counts_make_no_store(void **state)
{
	const struct usage_row row = row_of(0);
	struct kit *kit = *state;
	struct error err;

	for (int exists = 0; exists < 2; exists++) {
		assert_int_equal(usage_add(&kit->store, &row, 1, &err), -1);
		assert_works(last_use_record(&kit->store, "default", KIT_BUILD, &err), &err);
		tidy(kit);
		assert_int_equal(total_of(kit, 0).steps, 0);
		assert_int_equal(rmdir(kit->store.root.path), exists ? 0 : -1);
		assert_int_equal(mkdir(kit->store.root.path, 0700), 0);
		kit_use_store(kit, "store");
	}
}

/* Fifty jobs to a file, as only the number of rows is the point here. */
static void a_hundred_thousand_jobs_take_a_bounded_room_and_all_count(void **state)
{
	struct kit *kit = with_steps(*state, 0);
	struct usage_row rows[50];
	struct error err;

	for (unsigned job = 0; job < 100000; job++) {
		rows[job % COUNT_OF(rows)] = row_of(job);
		if ((job + 1) % COUNT_OF(rows))
			continue;
		assert_works(usage_add(&kit->store, rows, COUNT_OF(rows), &err), &err);
		tidy(kit);
		measure(kit);
		assert_between(files, 1, USAGE_DUE_AT);
		assert_between(bytes, 1, 1 << 20);
	}
	print_message("%llu bytes in %llu files\n", (unsigned long long)bytes, (unsigned long long)files);
	assert_int_equal(total_of(kit, 0).steps, 100000);
	assert_int_equal(total_of(kit, 0).compiled, 700);
	assert_int_equal(total_of(kit, 90001).compiled, 7);
	assert_int_equal(total_of(kit, 99900).loaded, 3);
}

static void a_backlog_is_worked_off_in_bounded_parts(void **state)
{
	struct kit *kit = with_steps(*state, 2 * MOST + 50);

	for (int round = 1; round <= 3; round++) {
		tidy(kit);
		measure(kit);
		assert_int_equal(files, round < 3 ? (2 - round) * MOST + 51 : 1);
		assert_int_equal(total_of(kit, 0).steps, 2 * MOST + 50);
	}
}

static void spoil(const struct kit *kit, const char *prefix)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	char path[PATH_MAX] = "";
	struct error err;

	assert_works(dir_open_at(&dir, &kit->store.root, USAGE, &err) < 0 ? -1 : dir_list(&dir, &names, &err), &err);
	array_for_each(name, &names)
		if (text_starts_with(*name, prefix))
			text_format(path, sizeof path, "%s/%s", dir.path, *name);
	kit_flip(path, 30);
}

static void damage_costs_only_the_counts_that_it_hits(void **state)
{
	struct kit *kit = with_steps(*state, 40);

	spoil(kit, "new-");
	assert_int_equal(total_of(kit, 0).steps, 39);
	assert_int_equal(damaged_files, 1);
	tidy(kit);
	assert_int_equal(total_of(kit, 0).steps, 39);
	assert_int_equal(damaged_files, 0);
	spoil(kit, "sum-");
	assert_int_equal(total_of(kit, 0).steps, 38);
	assert_int_equal(damaged_files, 1);
}

static void add_and_tidy(void *kit, unsigned number)
{
	for (unsigned step = 1; step <= 100; step++) {
		add_step(kit, number * 100 + step);
		tidy(kit);
		if (!number)
			assert_between(total_of(kit, 0).steps, step, 800);
	}
}

static void a_crowd_counts_each_step_once(void **state)
{
	child_run_together(add_and_tidy, with_steps(*state, 0), 8);
	assert_int_equal(total_of(*state, 0).steps, 800);
}

/* Hundreds of forks would each copy the page tables of AddressSanitizer's usual quarantine. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=4";
}

struct trial {
	struct kit *kit;
	int at, fault;
	unsigned calls, steps;
};

/* Two sums that each cover only a few files. */
static void overtake(struct trial *trial)
{
	struct error err;

	unlinkat(trial->kit->store.root.fd, USAGE "/.miopen-cache-duty0.tmp", 0);
	for (int sums = 0; sums < 2; sums++) {
		for (int step = 0; step < 4; step++)
			add_step(trial->kit, trial->steps++);
		assert_works(usage_tidy(&trial->kit->store, 4, &err), &err);
	}
}

static int decide(void *context, const struct call *call)
{
	struct trial *trial = context;

	if (!strstr(intercept_path(call), "/store") || (int)trial->calls++ != trial->at)
		return CALL_PROCEED;
	if (trial->fault == CALL_PROCEED)
		overtake(trial);
	return trial->fault;
}

static int try_tidy(void *context)
{
	struct error err;

	return usage_tidy(&((struct trial *)context)->kit->store, MOST, &err) < 0;
}

static void try_every_moment(struct trial trial)
{
	for (trial.at = 0; !trial.at || (int)trial.calls >= trial.at; trial.at++) {
		with_steps(trial.kit, trial.steps = USAGE_DUE_AT);
		trial.calls = 0;
		intercept_run(try_tidy, decide, &trial);
		assert_int_equal(total_of(trial.kit, 0).steps, trial.steps);
		overtake(&trial);
		assert_int_equal(total_of(trial.kit, 0).steps, trial.steps);
	}
	assert_between(trial.at, 100, 1000);
}

static void adding_up_may_be_killed_anywhere(void **state)
{
	try_every_moment((struct trial){ .kit = *state, .fault = CALL_KILL });
}

static void adding_up_may_fail_anywhere(void **state)
{
	try_every_moment((struct trial){ .kit = *state, .fault = EIO });
}

static void adding_up_may_sleep_anywhere_while_others_go_on(void **state)
{
	try_every_moment((struct trial){ .kit = *state, .fault = CALL_PROCEED });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(counts_make_no_store),
		test_with_kit(a_hundred_thousand_jobs_take_a_bounded_room_and_all_count),
		test_with_kit(a_backlog_is_worked_off_in_bounded_parts),
		test_with_kit(damage_costs_only_the_counts_that_it_hits),
		test_with_kit(a_crowd_counts_each_step_once),
		test_with_kit(adding_up_may_be_killed_anywhere),
		test_with_kit(adding_up_may_fail_anywhere),
		test_with_kit(adding_up_may_sleep_anywhere_while_others_go_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
