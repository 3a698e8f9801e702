/* What leaves the outbox, in which order, and what stays when the store fails. */
#include "support/intercept.h"
#include "support/storekit.h"
#include "transfer/outbox.h"

#define PERF_FILE "gfx90a6e.HIP.3_4_0_.udb.txt"

struct node {
	struct kit *kit;
	struct step step;
	struct rundir run;
	const char *failing; /* links fail on the shelves whose path has this */
	int fault;
	char order[16];
};

static void add_entry(struct node *node, const char *file)
{
	struct error err;
	cleanup(spool_free) struct spool *spool = spool_open(&node->kit->dir, &node->kit->build, file, &err);
	const struct entry entry = { .record = { bytes_of("key"), bytes_of("value") }, .generation = 1 };

	assert_works(spool ? spool_add(spool, &entry, &err) : -1, &err);
	assert_works(outbox_add(&node->run, &node->kit->build, file, spool, &err), &err);
}

static void prepare(struct node *node, struct kit *kit)
{
	struct error err;

	*node = (struct node){ .kit = kit, .run = RUNDIR_CLOSED, .step.settings.max_store = UINT64_MAX };
	text_copy(node->step.settings.store, sizeof node->step.settings.store, kit->store.root.path);
	text_copy(node->step.settings.name, sizeof node->step.settings.name, kit->shelf.name);
	assert_works(dir_make_at(&node->run.work, &kit->dir, "work", &err), &err);
	assert_works(dir_make_at(&node->run.outbox, &kit->dir, "outbox", &err), &err);
	add_entry(node, KIT_FIND_FILE);
	add_entry(node, PERF_FILE);
	add_entry(node, KIT_KERNEL_FILE);
}

static int save(void *context)
{
	static struct outbox_result result;
	struct node *node = context;
	struct error err;

	return outbox_save(&(struct outbox_request){ &node->step, &node->run, CLOCK_NEVER }, &result, &err) < 0;
}

static int show_twice(void *context)
{
	struct node *node = context;
	const struct outbox_request request = { &node->step, &node->run, CLOCK_NEVER };
	cleanup(follows_free) struct follows follows = { 0 };
	struct outbox_sharing sharing = { .store = &node->kit->store, .follows = &follows };
	struct error err;
	int failures = 0;

	for (int i = 0; i < 2; i++)
		failures += outbox_show(&request, &sharing, &err) < 0;
	names_free(&sharing.shown);
	return failures;
}

/* K for kernels and R for records. */
static int watch_links(void *context, const struct call *call)
{
	struct node *node = context;

	if (call->number != SYS_linkat)
		return CALL_PROCEED;
	if (node->failing && strstr(intercept_path(call), node->failing))
		return node->fault;
	text_append(node->order, sizeof node->order, "%s", strstr(intercept_path(call), ".ukdb") ? "K" : "R");
	return CALL_PROCEED;
}

static size_t waiting(const struct node *node)
{
	cleanup(names_free) struct names names = { 0 };
	struct error err;

	assert_works(dir_list(&node->run.outbox, &names, &err), &err);
	return names.count;
}

static void what_was_shown_is_saved_only_by_a_save_and_is_written_once(void **state)
{
	struct node node;

	prepare(&node, *state);
	assert_int_equal(intercept_run(show_twice, watch_links, &node), 0);
	assert_string_equal(node.order, "KRR");
	assert_int_equal(waiting(&node), 3);
	assert_int_equal(outbox_saved(&node.run).kernels, 0);

	assert_int_equal(intercept_run(save, watch_links, &node), 0);
	assert_string_equal(node.order, "KRR");
	assert_int_equal(waiting(&node), 0);
	assert_int_equal(outbox_saved(&node.run).kernels, 1);
	rundir_close(&node.run);
}

static void no_errno_drops_anything_and_find_records_wait_for_their_kernels(void **state)
{
	const int faults[] = { EFBIG, EPROTO, EBADMSG, EIO };
	struct node node;

	prepare(&node, *state);
	node.failing = ".ukdb";
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		node.fault = faults[i];
		assert_int_equal(intercept_run(save, watch_links, &node), 1);
		assert_int_equal(waiting(&node), 2);
	}
	assert_int_equal(outbox_saved(&node.run).perf_records, 1);

	node.failing = NULL;
	assert_int_equal(intercept_run(save, watch_links, &node), 0);
	assert_string_equal(node.order, "RKR");
	assert_int_equal(waiting(&node), 0);
	rundir_close(&node.run);
}

static void a_store_of_a_newer_format_is_a_refusal(void **state)
{
	struct kit *kit = *state;
	struct node node;

	prepare(&node, kit);
	assert_int_equal(mkdirat(kit->dir.fd, "store", 0700), 0);
	assert_int_equal(mkdirat(kit->dir.fd, "store/v2", 0700), 0);
	assert_int_equal(save(&node), 0);
	assert_int_equal(waiting(&node), 0);
	assert_int_equal(outbox_saved(&node.run).kernels, 0);
	rundir_close(&node.run);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(what_was_shown_is_saved_only_by_a_save_and_is_written_once),
		test_with_kit(no_errno_drops_anything_and_find_records_wait_for_their_kernels),
		test_with_kit(a_store_of_a_newer_format_is_a_refusal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
