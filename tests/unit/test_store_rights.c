/* Rights that cannot be read or expressed, and NFSv4's ACLs. tests/e2e/store_rights.bats has real users. */
#include "support/intercept.h"
#include "support/storekit.h"

enum {
	ALLOW = 0,
	DENY = 1,
	INHERIT_ONLY = 8,
	READ = 0x21,
	WRITE = 0x27,
};

struct ace {
	uint32_t type, flags, mask;
	const char *who;
};

#define ACES(...) (const struct ace[]){ __VA_ARGS__ }, COUNT_OF(((const struct ace[]){ __VA_ARGS__ }))

static struct rights of_nfs4(const struct ace *aces, size_t count, size_t cut)
{
	uint8_t acl[1024] = { 0 };
	struct rights rights;
	size_t size = 4;

	put_be32(acl, (uint32_t)count);
	for (const struct ace *ace = aces; ace < aces + count; ace++) {
		const uint32_t head[] = { ace->type, ace->flags, ace->mask, (uint32_t)strlen(ace->who) };

		for (size_t i = 0; i < COUNT_OF(head); i++, size += 4)
			put_be32(acl + size, head[i]);
		memcpy(acl + size, ace->who, head[3]);
		size += ((size_t)head[3] + 3) / 4 * 4;
	}
	rights_of_mode(&rights, &(struct stat){ .st_gid = 42, .st_mode = 0770 });
	rights_take_nfs4(&rights, (struct bytes){ acl, size - cut });
	return rights;
}

static void assert_rights(struct rights rights, enum acl_kind kind, bool group_writes)
{
	assert_int_equal(rights.acl, kind);
	assert_int_equal(rights_group_writes(&rights), group_writes);
}

static void an_nfs4_acl_counts_as_a_mode_only_if_it_says_no_more_about_writing(void **state)
{
	const struct ace owner = { ALLOW, 0, WRITE, "OWNER@" }, group = { ALLOW, 0, WRITE, "GROUP@" };
	const struct ace guest = { ALLOW, 0, WRITE, "carol@site" };

	(void)state;
	assert_rights(of_nfs4(ACES(owner, group, { ALLOW, 0, READ, "carol@site" }), 0), ACL_KIND_NONE, true);
	assert_rights(of_nfs4(ACES(owner, guest, { ALLOW, 0, READ, "GROUP@" }), 0), ACL_KIND_NFS4, false);
	assert_rights(of_nfs4(ACES(owner, { DENY, 0, WRITE, "bob@site" }, group), 0), ACL_KIND_NFS4, true);
	assert_rights(of_nfs4(ACES(owner, { DENY, 0, WRITE, "GROUP@" }, group), 0), ACL_KIND_NONE, false);
	assert_rights(of_nfs4(ACES(owner, { ALLOW, INHERIT_ONLY, WRITE, "GROUP@" }), 0), ACL_KIND_NONE, false);
	for (size_t cut = 3; cut <= 52; cut++)
		assert_rights(of_nfs4(ACES(owner, group), cut), ACL_KIND_UNREADABLE, false);
}

static struct {
	long calls[2];
	int code;
} failing;

static int fail_calls(void *context, const struct call *call)
{
	(void)context;
	return call->number == failing.calls[0] || call->number == failing.calls[1] ? failing.code : CALL_PROCEED;
}

static void make_parent_with_a_guest(const struct kit *kit)
{
	const struct rights rights = { .count = 1, .parties = { { .id = 61003, .writes = true } } };
	cleanup_dir struct dir parent = DIR_CLOSED;
	struct error err;

	assert_works(dir_make_at(&parent, &kit->dir, "parent", &err), &err);
	if (rights_set_acl(parent.fd, true, &rights, AUDIENCE_NOBODY) < 0)
		skip();
}

static int save_twice(void *context)
{
	struct kit *kit = context;

	for (unsigned key = 0; key < 2; key++) {
		kit_use_store(kit, "parent/store");
		kit_publish(kit, kit_range(kit, key, 1));
		assert_int_equal(kit->store.sharing, SHARING_PRIVATE);
	}
	return 0;
}

static void assert_private_when(struct kit *kit, long call, long other_call, int code)
{
	struct stat status;

	make_parent_with_a_guest(kit);
	kit_use_store(kit, "parent/store");
	assert_int_equal(kit->store.sharing, SHARING_ACL);
	failing = (__typeof__(failing)){ { call, other_call }, code };
	assert_int_equal(intercept_run(save_twice, fail_calls, kit), 0);

	kit_use_store(kit, "parent/store");
	assert_int_equal(kit->store.sharing, SHARING_PRIVATE);
	kit_compact(kit, true);
	assert_int_equal(fstat(kit->store.root.fd, &status), 0);
	assert_int_equal(status.st_mode & 07777, 0700);
	assert_int_equal(stat(kit_path(kit, NULL), &status), 0);
	assert_int_equal(status.st_mode & 07777, 0600);
}

static void a_store_is_private_if_its_rights_cannot_be_read(void **state)
{
	assert_private_when(*state, SYS_getxattr, SYS_fgetxattr, EACCES);
}

static void a_store_is_private_if_its_rights_cannot_be_expressed(void **state)
{
	assert_private_when(*state, SYS_fsetxattr, SYS_setxattr, EOPNOTSUPP);
}

static int locate_in_vain(void *context)
{
	struct template_context where = { 0 };
	cleanup_store struct store store = STORE_CLOSED;
	struct error err;

	text_copy(where.directory, sizeof where.directory, ((struct kit *)context)->dir.path);
	assert_int_equal(store_locate(&store, "parent/store", &where, &err), -1);
	assert_contains(err.text, "cannot read the ACL of");
	return 0;
}

static void a_passing_fault_does_not_shut_colleagues_out_for_good(void **state)
{
	make_parent_with_a_guest(*state);
	failing = (__typeof__(failing)){ { SYS_getxattr, SYS_fgetxattr }, EIO };
	assert_int_equal(intercept_run(locate_in_vain, fail_calls, *state), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_nfs4_acl_counts_as_a_mode_only_if_it_says_no_more_about_writing),
		test_with_kit(a_store_is_private_if_its_rights_cannot_be_read),
		test_with_kit(a_store_is_private_if_its_rights_cannot_be_expressed),
		test_with_kit(a_passing_fault_does_not_shut_colleagues_out_for_good),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
