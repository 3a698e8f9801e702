/* The laws of merging, and a store against a simple model of it. */
#include "store/plan.h"
#include "support/storekit.h"

enum {
	KEYS = 24
};

static const char *const switches[] = { "", "MIOPEN_DEBUG_A=0", "MIOPEN_DEBUG_B=0" };

struct model {
	struct fact facts[KEYS][COUNT_OF(switches)]; /* generation 0 where there is none */
};

static struct fact random_fact(uint64_t *seed)
{
	/* 9 and 10 rank the other way round as bytes. */
	static const unsigned times[] = { 0, 9, 10, 11 };
	struct fact fact;

	fact.key = cachefile_random(seed, KEYS);
	fact.generation = 1 + cachefile_random(seed, 3);
	fact.milliseconds = times[cachefile_random(seed, COUNT_OF(times))];
	fact.switches = switches[cachefile_random(seed, COUNT_OF(switches))];
	fact.time = cachefile_random(seed, 3);
	return fact;
}

static struct fact *slot_of(struct model *model, const struct fact *fact)
{
	return &model->facts[fact->key][*fact->switches ? fact->switches[strlen("MIOPEN_DEBUG_")] - 'A' + 1 : 0];
}

static bool beats(const struct fact *a, const struct fact *b)
{
	if (a->generation != b->generation)
		return a->generation > b->generation;
	return a->milliseconds != b->milliseconds ? a->milliseconds < b->milliseconds : a->time < b->time;
}

static void model_merge(struct model *model, const struct fact *facts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (beats(&facts[i], slot_of(model, &facts[i])))
			*slot_of(model, &facts[i]) = facts[i];
}

/* A publish leaves out what the store has at that generation, but for a tombstone over a live entry. */
static void model_publish(struct model *model, const struct fact *facts, size_t count)
{
	struct model batch = { 0 };

	model_merge(&batch, facts, count);
	for (size_t i = 0; i < count; i++) {
		const struct fact *offered = slot_of(&batch, &facts[i]);
		struct fact *had = slot_of(model, offered);

		if (offered->generation > had->generation ||
		    (offered->generation == had->generation && had->milliseconds && !offered->milliseconds))
			*had = *offered;
	}
}

static uint64_t model_forget(struct model *model, unsigned key)
{
	uint64_t count = 0;

	for (struct fact *fact = model->facts[key]; fact < model->facts[key] + COUNT_OF(switches); fact++) {
		if (fact->milliseconds) {
			fact->milliseconds = 0;
			fact->generation++;
			count++;
		}
	}
	return count;
}

static void assert_agrees(const struct kit *kit, const struct model *model, size_t variant)
{
	cleanup_reading struct reading reading = { .switches = switches[variant] };

	kit_read(kit, &reading);
	assert_string_equal(reading.damage, "");
	for (unsigned key = 0; key < KEYS; key++) {
		const struct fact *own = &model->facts[key][variant], *plain = &model->facts[key][0];

		assert_int_equal(reading_get(&reading, key).generation, own->generation);
		assert_int_equal(reading_get(&reading, key).milliseconds,
				 own->milliseconds ? own->milliseconds : plain->milliseconds);
	}
}

static void the_rank_is_the_total_order_of_the_model(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int i = 0; i < 5000; i++) {
		const struct fact a = random_fact(&seed), b = random_fact(&seed);
		struct fact_text texts[2];
		const struct entry first = kit_entry(&a, &texts[0]), second = kit_entry(&b, &texts[1]);
		const int rank = entry_rank(FILE_FIND, &first, &second);

		assert_int_equal(rank > 0, beats(&a, &b));
		assert_int_equal(rank < 0, beats(&b, &a));
	}
}

/* Merges by a full compaction, and gives the result as a local segment. */
static int merged(struct kit *kit, int a, int b)
{
	kit_plant(kit, dup(a), "a.seg");
	kit_plant(kit, dup(b), "b.seg");
	kit_compact(kit, true);
	const int fd = open(kit_path(kit, NULL), O_RDONLY);
	kit_remove_store(kit);
	return fd;
}

static void assert_same_bytes(int a, int b)
{
	static uint8_t first[1 << 16], second[1 << 16];
	const ssize_t size = fs_read_at(a, first, sizeof first, 0);

	assert_between(size, 1, sizeof first - 1);
	assert_int_equal(fs_read_at(b, second, sizeof second, 0), size);
	assert_memory_equal(first, second, size);
}

static void merging_is_commutative_associative_and_idempotent(void **state)
{
	struct kit *kit = *state;

	for (uint64_t round = 0; round < 50; round++) {
		struct fact facts[120];
		uint64_t seed = round;

		for (size_t i = 0; i < COUNT_OF(facts); i++)
			facts[i] = random_fact(&seed);
		cleanup_close int a = kit_segment(kit, facts, 40), b = kit_segment(kit, facts + 40, 40);
		cleanup_close int c = kit_segment(kit, facts + 80, 40), all = kit_segment(kit, facts, 120);
		cleanup_close int ab = merged(kit, a, b), ba = merged(kit, b, a), bc = merged(kit, b, c);
		cleanup_close int ab_c = merged(kit, ab, c), a_bc = merged(kit, a, bc), aa = merged(kit, a, a);

		assert_same_bytes(ab, ba);
		assert_same_bytes(ab_c, a_bc);
		assert_same_bytes(ab_c, all);
		assert_same_bytes(aa, a);
	}
}

static void take_a_step(struct kit *kit, struct model *model, uint64_t *seed)
{
	const unsigned choice = cachefile_random(seed, 20), key = cachefile_random(seed, KEYS);
	const size_t count = 1 + cachefile_random(seed, 6);
	struct fact facts[6];

	for (size_t i = 0; i < count; i++) {
		facts[i] = random_fact(seed);
		/* From a late save to a new tuning. */
		const uint64_t had = slot_of(model, &facts[i])->generation;
		facts[i].generation = had + facts[i].generation > 2 ? had + facts[i].generation - 2 : 1;
	}
	if (choice < 9) {
		/* On a more crowded shelf, a publish may also write what differs only in its timing. */
		if (compact_is_due(kit_count_segments(kit)))
			kit_compact(kit, false);
		kit_save(kit, facts, count);
		model_publish(model, facts, count);
	} else if (choice < 12) {
		/* As a writer does that raced with the others. */
		char name[64];

		text_format(name, sizeof name, "%llx.seg", (unsigned long long)*seed);
		kit_plant(kit, kit_segment(kit, facts, count), name);
		model_merge(model, facts, count);
	} else if (choice < 14) {
		assert_int_equal(kit_forget(kit, key, 1), model_forget(model, key));
	} else if (choice < 16) {
		kit_compact(kit, key % 4 == 0);
	} else {
		assert_agrees(kit, model, key % COUNT_OF(switches));
	}
}

static void any_interleaving_agrees_with_the_model(void **state)
{
	struct kit *kit = *state;

	for (uint64_t round = 0; round < 20; round++) {
		struct model model = { 0 };
		uint64_t seed = round;

		for (int step = 0; step < 200; step++)
			take_a_step(kit, &model, &seed);
		for (size_t variant = 0; variant < COUNT_OF(switches); variant++)
			assert_agrees(kit, &model, variant);
		assert_int_equal(kit_verify(kit).faults, 0);
		kit_remove_store(kit);
	}
}

static void a_late_save_beats_no_newer_tuning_and_no_tombstone(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = *state;
	const struct fact late[] = { { 1, 2, 1, "", 99 }, { 2, 2, 1, "", 99 } };

	kit_save(kit, FACTS({ 1, 3, 50, "", 0 }, { 2, 1, 50, "", 0 }));
	assert_int_equal(kit_forget(kit, 2, 1), 1);
	assert_int_equal(kit_save(kit, late, COUNT_OF(late)).superseded, 2);
	kit_plant(kit, kit_segment(kit, late, COUNT_OF(late)), "raced.seg");
	for (int compacted = 0; compacted < 2; compacted++) {
		kit_read(kit, &reading);
		assert_int_equal(reading_get(&reading, 1).milliseconds, 50);
		assert_int_equal(reading_get(&reading, 2).milliseconds, 0);
		assert_int_equal(reading_get(&reading, 2).generation, 2);
		kit_compact(kit, true);
	}

	/* A job that has seen the tombstone may add the key again. */
	assert_int_equal(kit_save(kit, FACTS({ 2, 3, 8, "", 0 })).written, 1);
	kit_read(kit, &reading);
	assert_int_equal(reading_get(&reading, 2).milliseconds, 8);
}

static int compare_sizes(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Returns how many times the average byte was rewritten. */
static double simulate(unsigned publishes, unsigned spread)
{
	uint64_t sizes[64], total = 0, rewritten = 0, seed = publishes;
	size_t count = 0, chosen;

	for (unsigned i = 0; i < publishes; i++) {
		total += sizes[count++] = 300ull << cachefile_random(&seed, spread);
		assert_between(count, 1, 24);
		if (!compact_is_due(count))
			continue;
		while (qsort(sizes, count, sizeof *sizes, compare_sizes),
		       (chosen = plan_compaction(sizes, count, 64))) {
			assert_between(chosen, 2, count);
			for (size_t j = 1; j < chosen; j++)
				sizes[0] += sizes[j];
			memmove(sizes + 1, sizes + chosen, (count - chosen) * sizeof *sizes);
			count -= chosen - 1;
			rewritten += sizes[0];
		}
	}
	return (double)rewritten / (double)total;
}

static void bytes_rewritten_grow_with_the_logarithm(void **state)
{
	(void)state;
	for (unsigned bits = 6; bits <= 18; bits += 4) {
		const double even = simulate(1u << bits, 1), uneven = simulate(1u << bits, 12);

		print_message("%u publishes: each byte rewritten %.1f times, or %.1f if sizes vary\n", 1u << bits, even,
			      uneven);
		assert_true(even <= bits && uneven <= bits);
	}
}

static void a_plan_leaves_what_is_geometric(void **state)
{
	(void)state;
	assert_int_equal(plan_compaction(NULL, 0, 64), 0);
	assert_int_equal(plan_compaction((uint64_t[]){ 1, 2, 6, 18 }, 4, 64), 0);
	assert_int_equal(plan_compaction((uint64_t[]){ 5, 5, 5, 1000 }, 4, 64), 3);
	assert_int_equal(plan_compaction((uint64_t[]){ 5, 5, 5, 5 }, 4, 3), 3);
	assert_int_equal(plan_compaction((uint64_t[]){ 1, UINT64_MAX, UINT64_MAX, UINT64_MAX }, 4, 64), 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_rank_is_the_total_order_of_the_model),
		test_with_kit(merging_is_commutative_associative_and_idempotent),
		test_with_kit(any_interleaving_agrees_with_the_model),
		test_with_kit(a_late_save_beats_no_newer_tuning_and_no_tombstone),
		cmocka_unit_test(bytes_rewritten_grow_with_the_logarithm),
		cmocka_unit_test(a_plan_leaves_what_is_geometric),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
