/* Which store is taken, whether it is trusted, and with whom it is shared. */
#include <ftw.h>
#include <grp.h>

#include "support/child.h"
#include "support/intercept.h"
#include "support/storekit.h"

/* Numbers that need no account. */
enum {
	ALICE = 61001,
	BOB,
	CAROL,
	PROJECT = 61042
};

static struct {
	mode_t directories, files;
	gid_t group;
} expected;

static int locate(struct kit *kit, const char *templates, struct error *err)
{
	struct template_context context = { .account = "p42x" };

	text_copy(context.directory, sizeof context.directory, kit->dir.path);
	text_format(context.home, sizeof context.home, "%s/home", kit->dir.path);
	store_close(&kit->store);
	return store_locate(&kit->store, templates, &context, err);
}

static const char *located(struct kit *kit, const char *templates)
{
	struct error err;

	assert_works(locate(kit, templates, &err), &err);
	return kit->store.root.path + strlen(kit->dir.path) + 1;
}

static void assert_refused(struct kit *kit, const char *templates, int code, const char *words)
{
	struct error err;

	assert_int_equal(locate(kit, templates, &err), -1);
	assert_int_equal(err.code, code);
	assert_contains(err.text, words);
	assert_int_equal(kit->store.root.fd, -1);
}

static void make(const struct kit *kit, const char *name, mode_t mode)
{
	assert_int_equal(mkdirat(kit->dir.fd, name, 0700), 0);
	assert_int_equal(fchmodat(kit->dir.fd, name, mode, 0), 0);
}

static int check_part(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)place;
	if (!strstr(path, "/.miopen-cache-")) {
		assert_int_equal(status->st_mode & 07777, type == FTW_D ? expected.directories : expected.files);
		assert_int_equal(status->st_gid, expected.group);
	}
	return 0;
}

static void assert_parts(const char *path, mode_t directories, mode_t files, gid_t group)
{
	expected.directories = directories;
	expected.files = files;
	expected.group = group;
	nftw(path, check_part, 16, FTW_PHYS);
}

static void assert_written_as(struct kit *kit, const char *templates, mode_t directories, mode_t files)
{
	char real[PATH_MAX];

	located(kit, templates);
	kit_publish(kit, kit_range(kit, 0, 1));
	kit_publish(kit, kit_range(kit, 1, 1));
	kit_compact(kit, true);
	assert_parts(realpath(kit->store.root.path, real), directories, files, getegid());
}

static void only_absence_moves_on_to_the_next_template(void **state)
{
	struct kit *kit = *state;

	make(kit, "here", 0700);
	assert_string_equal(located(kit, "absent/cache:%p/cache:~/cache:here/cache:other"), "here/cache");
	assert_int_equal(faccessat(kit->dir.fd, "here/cache", F_OK, 0), -1);
	assert_refused(kit, "absent/cache", ENOENT, "/absent");
	assert_refused(kit, "", ENOENT, "store=");

	assert_int_equal(symlinkat("loop", kit->dir.fd, "loop"), 0);
	assert_refused(kit, "loop/cache:here/cache", ELOOP, "/loop");
	assert_int_equal(mkfifoat(kit->dir.fd, "fifo", 0600), 0);
	assert_refused(kit, "fifo:here/cache", ENOTDIR, "/fifo");
}

static void an_account_matches_in_any_letter_case(void **state)
{
	struct kit *kit = *state;

	assert_string_equal(located(kit, "store-%a"), "store-p42x");
	make(kit, "proj-P42x", 0700);
	assert_string_equal(located(kit, "proj-%a/%a"), "proj-P42x/p42x");
	make(kit, "proj-P42X", 0700);
	make(kit, "proj-P42X/p42X", 0700);
	assert_string_equal(located(kit, "proj-%a/%a"), "proj-P42X/p42X");
	make(kit, "proj-p42x", 0700);
	assert_string_equal(located(kit, "proj-%a/cache"), "proj-p42x/cache");
}

static void parents_in_the_home_are_made_by_the_first_write(void **state)
{
	struct kit *kit = *state;

	assert_refused(kit, "%h/.cache/deep/store", ENOENT, "/home");
	make(kit, "home", 0770);
	located(kit, "%h/.cache/deep/store");
	assert_int_equal(faccessat(kit->dir.fd, "home/.cache", F_OK, 0), -1);
	assert_written_as(kit, "%h/.cache/deep/store", 0700, 0600);
	assert_written_as(kit, "%h/store", 0700, 0600);
}

static void the_parent_decides_the_sharing_whatever_the_umask(void **state)
{
	const mode_t masks[] = { 0, 077 }, before = umask(0);
	struct kit *kit = *state;

	make(kit, "plain", 0755);
	make(kit, "group", 0770);
	make(kit, "setgid", 02775);
	make(kit, "sticky", 01777);
	for (size_t i = 0; i < COUNT_OF(masks); i++) {
		umask(masks[i]);
		assert_written_as(kit, i ? "plain/a" : "plain/b", 0700, 0600);
		assert_written_as(kit, i ? "sticky/a" : "sticky/b", 0700, 0600);
		assert_written_as(kit, i ? "group/a" : "group/b", 02770, 0640);
		assert_written_as(kit, i ? "setgid/a" : "setgid/b", 02770, 0640);
	}
	umask(before);
}

static void a_directory_that_was_made_first_is_adopted_if_empty(void **state)
{
	struct kit *kit = *state;
	struct stat status;

	make(kit, "group", 0770);
	make(kit, "group/store", 0700);
	assert_written_as(kit, "group/store", 02770, 0640);
	make(kit, "private", 0775);
	assert_written_as(kit, "private", 0700, 0600);
	make(kit, "setgid", 02770);
	assert_written_as(kit, "setgid", 02770, 0640);

	make(kit, "used", 0755);
	make(kit, "used/data", 0755);
	located(kit, "used");
	kit_publish(kit, kit_range(kit, 0, 1));
	assert_int_equal(fstat(kit->store.root.fd, &status), 0);
	assert_int_equal(status.st_mode & 07777, 0755);
}

static void a_link_from_the_home_to_a_project_shares_as_the_project_does(void **state)
{
	struct kit *kit = *state;

	make(kit, "home", 0700);
	make(kit, "group", 0770);
	make(kit, "group/b", 0700);
	assert_int_equal(symlinkat("../group", kit->dir.fd, "home/project"), 0);
	assert_int_equal(symlinkat("../group/b", kit->dir.fd, "home/store"), 0);
	assert_written_as(kit, "~/project/a", 02770, 0640);
	assert_written_as(kit, "~/store", 02770, 0640);
}

static void a_store_that_all_may_read_stays_so(void **state)
{
	make(*state, "seed", 0755);
	make(*state, "seed/v1", 0755);
	assert_written_as(*state, "seed", 0755, 0644);
}

static void a_world_writable_part_is_refused(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = *state;
	cleanup_close int source = kit_range(kit, 1, 1);
	const struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	char path[PATH_MAX];
	struct error err;

	kit_publish(kit, kit_range(kit, 0, 1));
	text_copy(path, sizeof path, kit_path(kit, NULL));
	for (; strcmp(path, kit->store.root.path) != 0; *strrchr(path, '/') = '\0') {
		assert_int_equal(chmod(path, 0702), 0);
		assert_int_equal(kit_try_read(kit, &reading, &err), -1);
		assert_int_equal(err.code, EPERM);
		assert_contains(err.text, path);
		assert_int_equal(publish(&request, &result, &err), -1);
		assert_int_equal(kit_verify(kit).faults, 1);
		assert_int_equal(chmod(path, 0700), 0);
	}
	assert_int_equal(chmod(path, 01777), 0);
	assert_refused(kit, "store:other", EPERM, "chmod");
}

static void no_link_inside_a_store_is_followed(void **state)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = *state;
	cleanup_close int source = kit_range(kit, 1, 1);
	const struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	char path[PATH_MAX], outside[PATH_MAX];
	struct error err;

	kit_publish(kit, kit_range(kit, 0, 1));
	text_copy(path, sizeof path, kit_path(kit, NULL));
	text_format(outside, sizeof outside, "%s/outside", kit->dir.path);
	while (*strrchr(path, '/') = '\0', strcmp(path, kit->store.root.path) != 0) {
		assert_int_equal(rename(path, outside) | symlink(outside, path), 0);
		assert_int_equal(kit_try_read(kit, &reading, &err), -1);
		assert_int_equal(publish(&request, &result, &err), -1);
		assert_int_equal(unlink(path) || rename(outside, path), 0);
	}
	assert_int_equal(kit_count_segments(kit), 1);
}

static void a_newer_store_is_left_untouched(void **state)
{
	struct kit *kit = *state;
	cleanup_close int source = kit_range(kit, 0, 1);
	const struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	struct error err;

	make(kit, "store", 0700);
	make(kit, "store/v2", 0700);
	const uint64_t before = kit_fingerprint(kit);
	assert_int_equal(publish(&request, &result, &err), -1);
	assert_int_equal(err.code, EPROTO);
	assert_refused(kit, "store:other", EPROTO, "newer format (v2)");
	assert_int_equal(kit_fingerprint(kit), before);

	assert_int_equal(renameat(kit->dir.fd, "store/v2", kit->dir.fd, "store/v2.old"), 0);
	unit_write_file(&kit->dir, "store/v3", "");
	located(kit, "store");
}

static void become(unsigned user)
{
	assert_int_equal(setgroups(user != CAROL, &(gid_t){ PROJECT }), 0);
	assert_int_equal(setgid(user) || setuid(user), 0);
	umask(077);
}

static void prepare_for_users(struct kit *kit)
{
	if (geteuid() || fchownat(kit->dir.fd, ".", 0, PROJECT, 0) < 0)
		skip();
	assert_int_equal(fchmod(kit->dir.fd, 01777), 0);
	make(kit, "project", 0770);
	assert_int_equal(fchownat(kit->dir.fd, "project", 0, PROJECT, 0), 0);
}

static void work_as(void *context, unsigned user)
{
	cleanup_reading struct reading reading = { 0 };
	struct kit *kit = context;

	become(user);
	assert_string_equal(located(kit, "project/store:own"), user == CAROL ? "own" : "project/store");
	kit_publish(kit, kit_range(kit, user - ALICE, 1));
	kit_compact(kit, true);
	kit_read(kit, &reading);
	assert_int_equal(reading.count, user == BOB ? 2 : 1);
}

static void colleagues_share_and_others_get_their_own(void **state)
{
	struct kit *kit = *state;

	prepare_for_users(kit);
	for (unsigned user = ALICE; user <= CAROL; user++)
		child_wait(child_start(work_as, kit, user));
	located(kit, "project/store");
	assert_parts(kit->store.root.path, 02770, 0640, PROJECT);
}

static void meet_a_strangers_store(void *context, unsigned user)
{
	struct kit *kit = context;
	cleanup_close int source = kit_range(kit, 0, 1);
	const struct publish_request request = kit_request(kit, &source);
	struct publish_result result;
	struct error err;

	become(user);
	/* It did not exist when it was located. */
	assert_int_equal(publish(&request, &result, &err), -1);
	assert_int_equal(err.code, EPERM);
	assert_refused(kit, "store:own", EPERM, "another user");
	assert_refused(kit, "link:own", EPERM, "another user");
	assert_string_equal(located(kit, "roots"), "roots");
}

static void a_store_that_another_user_made_first_in_a_sticky_directory_is_refused(void **state)
{
	struct kit *kit = *state;

	prepare_for_users(kit);
	make(kit, "roots", 0755);
	make(kit, "store", 0775);
	assert_int_equal(symlinkat("roots", kit->dir.fd, "link"), 0);
	assert_int_equal(fchownat(kit->dir.fd, "store", BOB, PROJECT, 0), 0);
	assert_int_equal(fchownat(kit->dir.fd, "link", BOB, PROJECT, AT_SYMLINK_NOFOLLOW), 0);
	child_wait(child_start(meet_a_strangers_store, kit, ALICE));
}

static void what_root_adds_to_a_private_store_belongs_to_its_owner(void **state)
{
	struct kit *kit = *state;
	struct stat status;

	prepare_for_users(kit);
	make(kit, "alice", 0700);
	make(kit, "alice/store", 0700);
	assert_int_equal(fchownat(kit->dir.fd, "alice/store", ALICE, ALICE, 0), 0);
	located(kit, "alice/store");
	kit_publish(kit, kit_range(kit, 0, 1));
	assert_int_equal(stat(kit_path(kit, NULL), &status), 0);
	assert_int_equal(status.st_uid, ALICE);
}

static int save_one(void *kit)
{
	kit_publish(kit, kit_range(kit, 0, 1));
	return 0;
}

static int check_at_each_call(void *kit, const struct call *call)
{
	(void)call;
	assert_parts(((struct kit *)kit)->store.root.path, 02770, 0640, geteuid() ? getegid() : PROJECT);
	return CALL_PROCEED;
}

static void nothing_has_its_name_before_its_group_and_mode(void **state)
{
	struct kit *kit = *state;

	make(kit, "group", 0770);
	if (!geteuid() && fchownat(kit->dir.fd, "group", 0, PROJECT, 0) < 0)
		skip();
	located(kit, "group/store");
	assert_int_equal(intercept_run(save_one, check_at_each_call, kit), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(only_absence_moves_on_to_the_next_template),
		test_with_kit(an_account_matches_in_any_letter_case),
		test_with_kit(parents_in_the_home_are_made_by_the_first_write),
		test_with_kit(the_parent_decides_the_sharing_whatever_the_umask),
		test_with_kit(a_directory_that_was_made_first_is_adopted_if_empty),
		test_with_kit(a_link_from_the_home_to_a_project_shares_as_the_project_does),
		test_with_kit(a_store_that_all_may_read_stays_so),
		test_with_kit(a_world_writable_part_is_refused),
		test_with_kit(no_link_inside_a_store_is_followed),
		test_with_kit(a_newer_store_is_left_untouched),
		test_with_kit(colleagues_share_and_others_get_their_own),
		test_with_kit(a_store_that_another_user_made_first_in_a_sticky_directory_is_refused),
		test_with_kit(what_root_adds_to_a_private_store_belongs_to_its_owner),
		test_with_kit(nothing_has_its_name_before_its_group_and_mode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
