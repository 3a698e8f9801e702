/* What a publish writes, leaves out, refuses and reports. */
#include "support/storekit.h"

static void note_saved(void *keys, struct digest digest)
{
	for (unsigned key = 0; key < 32; key++) {
		struct fact_text text;
		const struct entry entry = kit_entry(&(struct fact){ .key = key }, &text);
		const struct digest wanted = entry_digest(entry.record.key, entry.switches);

		*(unsigned *)keys |= (unsigned)!memcmp(&digest, &wanted, sizeof digest) << key;
	}
}

static void only_what_the_store_lacks_is_written(void **state)
{
	struct kit *kit = *state;
	cleanup_close int source = kit_segment(kit, FACTS({ 0, 1, 1, "", 0 }, { 1, 1, 1, "", 0 }, { 2, 2, 1, "", 0 },
							  { 3, 1, 0, "", 0 }, { 4, 1, 1, "", 0 }, { 5, 1, 1, "", 0 }));
	struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	struct error err;
	unsigned saved = 0;

	kit_save(kit, FACTS({ 0, 1, 5, "", 0 }, { 1, 2, 5, "", 0 }, { 2, 1, 5, "", 0 }, { 3, 1, 5, "", 0 },
			    { 4, 1, 0, "", 0 }));
	const uint64_t before = kit_verify(kit).bytes;
	request.saved = note_saved;
	request.context = &saved;
	assert_works(publish(&request, &result, &err), &err);
	assert_int_equal(result.written, 3);
	assert_int_equal(result.present, 1);
	assert_int_equal(result.superseded, 2);
	assert_int_equal(result.bytes, kit_verify(kit).bytes - before);
	assert_int_equal(saved, 1 << 0 | 1 << 2 | 1 << 3 | 1 << 5);
	assert_string_equal(result.shelf.build, KIT_BUILD);
}

static struct publish_result offer(struct kit *kit, struct bytes key, const char *value)
{
	cleanup_records struct record_list records = { 0 };

	record_list_add(&records, key, bytes_of(value));
	return kit_publish(kit, kit_segment_of_records(kit, &records));
}

static void assert_holds(const struct kit *kit, const char *value)
{
	cleanup_records struct record_list records = { 0 };

	kit_read_records(kit, &records);
	assert_int_equal(records.count, 1);
	assert_true(bytes_equal(records.items[0].value, bytes_of(value)));
}

static void the_merge_decides_between_tunings_of_one_generation(void **state)
{
	const struct bytes key = { (const uint8_t *)"shape\0Solver", 12 };
	struct kit *kit = *state;

	text_copy(kit->shelf.file, sizeof kit->shelf.file, "gfx90a6e.HIP.3_4_0_.udb.txt");
	offer(kit, key, "5");
	assert_int_equal(offer(kit, key, "5").present, 1);
	assert_int_equal(offer(kit, key, "3").outranked, 1);
	assert_holds(kit, "5");
	assert_int_equal(offer(kit, key, "7").written, 1);
	assert_holds(kit, "7");
	assert_int_equal(offer(kit, key, "5").outranked, 1);
}

static void a_better_search_is_written_but_a_lucky_timing_is_not(void **state)
{
	const char *const better = "A:9,0,miopenConvolutionFwdAlgoDirect;B:2,0,miopenConvolutionFwdAlgoGEMM";
	const struct bytes key = bytes_of("shape");
	struct kit *kit = *state;

	offer(kit, key, "A:9,0,miopenConvolutionFwdAlgoDirect");
	assert_int_equal(offer(kit, key, "A:8.9,0,miopenConvolutionFwdAlgoDirect").present, 1);
	assert_int_equal(offer(kit, key, better).written, 1);
	assert_int_equal(offer(kit, key, "C:5,0,miopenConvolutionFwdAlgoDirect").present, 1);
	assert_holds(kit, better);
}

static void nothing_new_changes_nothing_even_in_a_full_store(void **state)
{
	struct kit *kit = *state;
	cleanup_close int source = kit_range(kit, 2, 3);
	struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	struct error err;

	kit_publish(kit, kit_range(kit, 0, 0));
	assert_int_equal(access(kit->store.root.path, F_OK), -1);

	kit_publish(kit, kit_range(kit, 0, 9));
	const uint64_t before = kit_fingerprint(kit);
	request.room.max_store = 1;
	assert_works(publish(&request, &result, &err), &err);
	assert_int_equal(result.present, 3);
	assert_int_equal(kit_fingerprint(kit), before);
}

static void max_store_stops_entries_but_not_tombstones(void **state)
{
	struct kit *kit = *state;
	cleanup_close int source = kit_range(kit, 1, 1), tombstone = kit_segment(kit, FACTS({ 0, 2, 0, "", 0 }));
	struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	struct error err;
	const uint64_t size = kit_publish(kit, kit_range(kit, 0, 1)).bytes, before = kit_fingerprint(kit);

	request.name = "other";
	request.room.max_store = 2 * size - 1;
	assert_int_equal(publish(&request, &result, &err), -1);
	assert_int_equal(err.code, EFBIG);
	assert_true(err.refusal);
	assert_contains(err.text, "max_store");
	assert_int_equal(kit_fingerprint(kit), before);

	request.room.max_store++;
	assert_works(publish(&request, &result, &err), &err);
	request.sources = &tombstone;
	assert_works(publish(&request, &result, &err), &err);
	assert_int_equal(result.written, 1);
}

static void any_number_of_sources_make_one_segment(void **state)
{
	struct kit *kit = *state, other = *kit;
	int sources[202] = { cachefile_open(&kit->dir, "empty") };
	struct publish_request request = kit_request(kit, sources);
	struct publish_result result;
	struct error err;

	assert_int_equal(publish(&request, &result, &err), -1);
	assert_int_equal(err.code, EBADMSG);
	assert_true(err.refusal);

	for (unsigned i = 1; i <= 200; i++)
		sources[i] = kit_range(kit, i, 2);
	other.build.id[0] = 'f';
	sources[201] = kit_range(&other, 900, 1);
	request.source_count = COUNT_OF(sources);
	assert_works(publish(&request, &result, &err), &err);
	assert_int_equal(result.written, 201);
	assert_int_equal(result.damaged, 2);
	assert_int_equal(kit_count_segments(kit), 1);
	for (size_t i = 0; i < COUNT_OF(sources); i++)
		close(sources[i]);
}

static void the_name_stands_for_keys_and_generations_alone(void **state)
{
	struct kit *kit = *state;
	char name[PATH_MAX];

	kit_save(kit, FACTS({ 0, 1, 5, "", 1 }, { 1, 1, 5, "", 1 }));
	text_copy(name, sizeof name, kit_path(kit, NULL));
	kit_remove_store(kit);
	kit_save(kit, FACTS({ 1, 1, 6, "", 2 }, { 0, 1, 6, "", 2 }));
	assert_string_equal(kit_path(kit, NULL), name);
	kit_remove_store(kit);
	kit_save(kit, FACTS({ 0, 1, 5, "", 1 }, { 1, 2, 5, "", 1 }));
	assert_string_not_equal(kit_path(kit, NULL), name);
}

static void a_name_cannot_leave_the_store(void **state)
{
	const char *const names[] = { "",    "../x",
				      "a/b", ".hidden",
				      "..",  "12345678901234567890123456789012345678901234567890123456789012345" };
	struct kit *kit = *state;
	cleanup_close int source = kit_range(kit, 0, 1);
	struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	struct error err;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		request.name = names[i];
		assert_int_equal(publish(&request, &result, &err), -1);
		assert_int_equal(err.code, EINVAL);
		assert_int_equal(layout_list_files(&kit->store, names[i], &(struct names){ 0 }, &err), -1);
	}
	assert_int_equal(access(kit->store.root.path, F_OK), -1);
}

static void a_store_that_was_removed_is_made_again(void **state)
{
	struct kit *kit = *state;

	kit_publish(kit, kit_range(kit, 0, 1));
	assert_int_equal(fs_remove_tree(kit->dir.fd, "store"), 0);
	assert_int_equal(kit_publish(kit, kit_range(kit, 0, 1)).written, 1);
}

static void the_layout_lists_files_and_shelves(void **state)
{
	cleanup(names_free) struct names files = { 0 };
	struct kit *kit = *state;
	struct shelves shelves = { 0 };
	uint64_t bytes, segments, written = kit_publish(kit, kit_range(kit, 0, 1)).bytes;
	struct error err;

	text_copy(kit->shelf.file, sizeof kit->shelf.file, "3.5.2./" KIT_KERNEL_FILE);
	written += kit_publish(kit, kit_range(kit, 0, 1)).bytes;
	text_copy(kit->shelf.name, sizeof kit->shelf.name, "a tuned one");
	written += kit_publish(kit, kit_range(kit, 0, 1)).bytes;
	assert_int_equal(mkdirat(kit->store.root.fd, "v1/default/..%2Fx.ukdb", 0700), 0);
	assert_int_equal(symlinkat("default", kit->store.root.fd, "v1/link"), 0);

	for (int twice = 0; twice < 2; twice++)
		assert_works(layout_list_files(&kit->store, "default", &files, &err), &err);
	assert_works(layout_list_files(&kit->store, "absent", &files, &err), &err);
	assert_int_equal(files.count, 2);
	assert_string_equal(files.items[0], "3.5.2./" KIT_KERNEL_FILE);

	assert_works(layout_list_shelves(&kit->store, NULL, &shelves, &err), &err);
	assert_int_equal(shelves.count, 3);
	assert_string_equal(shelves.items[0].name, "a tuned one");
	assert_string_equal(shelves.items[2].file, KIT_FIND_FILE);
	free(shelves.items);

	assert_works(layout_measure(&kit->store, &bytes, &segments, &err), &err);
	assert_int_equal(bytes, written);
	assert_int_equal(segments, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(only_what_the_store_lacks_is_written),
		test_with_kit(the_merge_decides_between_tunings_of_one_generation),
		test_with_kit(a_better_search_is_written_but_a_lucky_timing_is_not),
		test_with_kit(nothing_new_changes_nothing_even_in_a_full_store),
		test_with_kit(max_store_stops_entries_but_not_tombstones),
		test_with_kit(any_number_of_sources_make_one_segment),
		test_with_kit(the_name_stands_for_keys_and_generations_alone),
		test_with_kit(a_name_cannot_leave_the_store),
		test_with_kit(a_store_that_was_removed_is_made_again),
		test_with_kit(the_layout_lists_files_and_shelves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
