/* What a node that follows a shelf is told, and what it is spared. */
#include "store/follow.h"
#include "support/storekit.h"

struct news {
	unsigned live, tombstones;
	bool complete;
	struct traffic traffic;
};

static int count_entry(void *context, const struct entry *entry, struct error *err)
{
	struct news *news = context;

	(void)err;
	news->live += !entry->tombstone;
	news->tombstones += entry->tombstone;
	return 0;
}

static struct news look_at(struct kit *kit, struct follow *follow)
{
	struct news news = { 0 };
	struct look look = { .entry = count_entry, .context = &news, .traffic = &news.traffic };
	struct error err;

	assert_works(follow_look(follow, &kit->store, &look, &err), &err);
	news.complete = look.complete;
	return news;
}

static struct publish_result show(struct kit *kit, struct follow *follow, int source)
{
	const struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	struct error err;

	assert_works(publish_live(&request, follow, &(struct traffic){ 0 }, &result, &err), &err);
	close(source);
	return result;
}

static void each_entry_is_news_once_and_a_quiet_look_is_one_listing(void **state)
{
	cleanup(follow_free) struct follow follow;
	struct kit *kit = *state;

	follow_init(&follow, &kit->shelf);
	assert_true(look_at(kit, &follow).complete);
	kit_publish(kit, kit_range(kit, 0, 1000));
	assert_int_equal(look_at(kit, &follow).live, 1000);

	const struct news quiet = look_at(kit, &follow);
	assert_true(quiet.complete);
	assert_int_equal(quiet.live + quiet.traffic.paths + quiet.traffic.opened, 0);
	assert_int_equal(quiet.traffic.listings, 1);

	kit_save(kit, FACTS({ 0, 2, 5, "", 0 }, { 0, 1, 5, "A=0", 0 }));
	kit_plant(kit, kit_range(kit, 0, 5), "duplicate.seg");
	assert_int_equal(look_at(kit, &follow).live, 2);
}

static void after_a_compaction_only_what_was_missed_is_news(void **state)
{
	cleanup(follow_free) struct follow follow;
	struct kit *kit = *state;

	follow_init(&follow, &kit->shelf);
	kit_publish(kit, kit_range(kit, 0, 100));
	look_at(kit, &follow);
	kit_publish(kit, kit_range(kit, 100, 3));
	kit_forget(kit, 7, 1);
	kit_compact(kit, true);

	const struct news news = look_at(kit, &follow);
	assert_int_equal(news.live, 3);
	assert_int_equal(news.tombstones, 1);

	/* A late copy of what was forgotten, of the tombstone's own generation. */
	kit_plant(kit, kit_segment(kit, FACTS({ 7, 2, 1, "", 99 })), "late.seg");
	assert_int_equal(look_at(kit, &follow).live, 0);
}

static void in_a_crowd_a_look_is_bounded_and_takes_merged_segments_first(void **state)
{
	cleanup(follow_free) struct follow follow;
	struct kit *kit = *state;

	follow_init(&follow, &kit->shelf);
	kit_publish(kit, kit_range(kit, 1000, 500));
	kit_publish(kit, kit_range(kit, 2000, 500));
	kit_compact(kit, true);
	for (unsigned node = 0; node < 200; node++)
		kit_publish(kit, kit_range(kit, node, 1));

	const struct news crowded = look_at(kit, &follow);
	assert_false(crowded.complete);
	assert_int_equal(crowded.traffic.opened, FOLLOW_MOST_SEGMENTS);
	assert_int_equal(crowded.live, 1000 + FOLLOW_MOST_SEGMENTS - 1);

	kit_compact(kit, false);
	const struct news merged = look_at(kit, &follow);
	assert_true(merged.complete);
	assert_int_equal(crowded.live + merged.live, 1200);
}

static void a_damaged_entry_is_passed_over_until_a_sound_copy_comes(void **state)
{
	cleanup(follow_free) struct follow follow;
	struct kit *kit = *state;

	follow_init(&follow, &kit->shelf);
	kit_plant(kit, kit_range(kit, 0, 3), "damaged.seg");
	kit_flip(kit_path(kit, "damaged.seg"), 400);
	assert_int_equal(look_at(kit, &follow).live, 2);
	kit_publish(kit, kit_range(kit, 0, 3));
	assert_int_equal(look_at(kit, &follow).live, 1);
}

static void a_shelf_that_was_made_anew_is_found_and_an_open_one_is_refused(void **state)
{
	cleanup(follow_free) struct follow follow;
	struct kit *kit = *state;
	struct news news = { 0 };
	struct error err;

	follow_init(&follow, &kit->shelf);
	kit_publish(kit, kit_range(kit, 0, 1));
	look_at(kit, &follow);
	kit_remove_store(kit);
	kit_publish(kit, kit_range(kit, 1, 1));
	look_at(kit, &follow);
	assert_int_equal(look_at(kit, &follow).live, 1);

	kit_publish(kit, kit_range(kit, 2, 1));
	assert_int_equal(fchmod(follow.dir.fd, 0777), 0);
	struct look look = { .entry = count_entry, .context = &news, .traffic = &news.traffic };
	assert_int_equal(follow_look(&follow, &kit->store, &look, &err), -1);
	assert_int_equal(news.live, 0);
}

static void nothing_echoes_between_two_nodes(void **state)
{
	cleanup(follow_free) struct follow first, second;
	struct kit *kit = *state;

	follow_init(&first, &kit->shelf);
	follow_init(&second, &kit->shelf);
	assert_int_equal(show(kit, &first, kit_range(kit, 0, 4)).written, 4);
	assert_int_equal(look_at(kit, &first).traffic.opened, 0);
	assert_int_equal(look_at(kit, &second).live, 4);
	assert_int_equal(show(kit, &second, kit_range(kit, 2, 4)).written, 2);
	kit_compact(kit, true);
	assert_int_equal(look_at(kit, &first).live, 2);
	assert_int_equal(look_at(kit, &second).live, 0);
	assert_int_equal(kit_publish(kit, kit_range(kit, 0, 6)).present, 6);
}

static void another_process_goes_on_where_the_first_left_off(void **state)
{
	cleanup(follow_free) struct follow first, second;
	struct kit *kit = *state;
	struct error err;

	follow_init(&first, &kit->shelf);
	follow_init(&second, &kit->shelf);
	kit_publish(kit, kit_range(kit, 0, 500));
	look_at(kit, &first);
	assert_works(follow_write(&first, &kit->dir, "met", &err), &err);
	assert_works(follow_read(&second, &kit->dir, "met", &err), &err);
	assert_int_equal(look_at(kit, &second).traffic.opened, 0);
	kit_publish(kit, kit_range(kit, 500, 2));
	kit_compact(kit, true);
	assert_int_equal(look_at(kit, &second).live, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(each_entry_is_news_once_and_a_quiet_look_is_one_listing),
		test_with_kit(after_a_compaction_only_what_was_missed_is_news),
		test_with_kit(in_a_crowd_a_look_is_bounded_and_takes_merged_segments_first),
		test_with_kit(a_damaged_entry_is_passed_over_until_a_sound_copy_comes),
		test_with_kit(a_shelf_that_was_made_anew_is_found_and_an_open_one_is_refused),
		test_with_kit(nothing_echoes_between_two_nodes),
		test_with_kit(another_process_goes_on_where_the_first_left_off),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
