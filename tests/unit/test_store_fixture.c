/* tests/fixtures/store-v1 was written by the first release, and store-v1.txt lists it. Every later release must read it
 * whole, so neither may ever change. */
#include <ftw.h>
#include <md5.h>

#include "store/scan.h"
#include "support/storekit.h"

#define FIXTURE "tests/fixtures/store-v1"

static const struct kit *copying_to;

struct listing {
	const struct shelf *shelf;
	char text[16384];
};

/* A checkout's modes follow the umask, and may be ones that a store must not have. */
static int copy_part(const char *path, const struct stat *status, int type, struct FTW *place)
{
	char name[PATH_MAX];

	(void)status, (void)place;
	text_format(name, sizeof name, "store%s", path + strlen(FIXTURE));
	if (type == FTW_D)
		return mkdirat(copying_to->dir.fd, name, 0700);
	cleanup_close int from = open(path, O_RDONLY), to = cachefile_open(&copying_to->dir, name);
	return fs_copy(to, from);
}

static struct kit *with_fixture(struct kit *kit)
{
	copying_to = kit;
	assert_int_equal(nftw(FIXTURE, copy_part, 16, FTW_PHYS), 0);
	kit_use_store(kit, "store");
	return kit;
}

static int list_shelf(void *context, const struct scan_summary *summary, struct error *err)
{
	struct listing *listing = context;

	(void)err;
	text_append(listing->text, sizeof listing->text, "%s %s %s %s %s\n", listing->shelf->name,
		    listing->shelf->build, listing->shelf->file, summary->build.version, summary->build.path);
	return 0;
}

static int list_entry(void *context, const struct entry *entry, struct error *err)
{
	struct listing *listing = context;
	char key[1024] = "", hash[MD5_DIGEST_STRING_LENGTH] = "tombstone";

	(void)err;
	for (size_t i = 0; i < entry->record.key.size; i++)
		text_append(key, sizeof key, "%c", entry->record.key.data[i] ?: '|');
	if (!entry->tombstone)
		MD5Data(entry->record.value.data, entry->record.value.size, hash);
	text_append(listing->text, sizeof listing->text, "  %s [%.*s] generation=%llu job=%llu uid=%u time=%lld %s\n",
		    key, (int)entry->switches.size, entry->switches.data, (unsigned long long)entry->generation,
		    (unsigned long long)entry->origin.job, entry->origin.uid, (long long)entry->origin.time, hash);
	return 0;
}

static void assert_as_listed(struct kit *kit, bool compact)
{
	cleanup(buffer_free) struct buffer expected = { 0 };
	struct listing listing = { .shelf = &kit->shelf };
	const struct scan_visitor visitor = { list_shelf, list_entry, &listing };
	struct shelves shelves = { 0 };
	struct scan_summary summary;
	struct error err;

	assert_works(layout_list_shelves(&kit->store, NULL, &shelves, &err), &err);
	array_for_each(shelf, &shelves) {
		kit->shelf = *shelf;
		if (compact)
			kit_compact(kit, true);
		assert_int_equal(kit_verify(kit).faults, 0);
		assert_works(scan_shelf(&kit->store, shelf, &visitor, &(struct maintenance){ 0 }, &summary, &err),
			     &err);
	}
	free(shelves.items);
	assert_int_equal(fs_read_file(AT_FDCWD, FIXTURE ".txt", sizeof listing.text, &expected), 0);
	assert_string_equal(listing.text, (char *)expected.data);
}

static void format_1_is_read_whole(void **state)
{
	assert_as_listed(with_fixture(*state), false);
	assert_as_listed(*state, true);
}

static struct kit *republishing;
static unsigned segments;

static int republish(const char *path, const struct stat *status, int type, struct FTW *place)
{
	cleanup(buffer_free) struct buffer old = { 0 }, new = { 0 };

	(void)status;
	if (type != FTW_F || !strstr(path, "/v1/default/"))
		return 0;
	republishing->shelf = kit_publish(republishing, open(path, O_RDONLY)).shelf;
	assert_int_equal(fs_read_file(AT_FDCWD, path, 1 << 20, &old), 0);
	assert_int_equal(fs_read_file(AT_FDCWD, kit_path(republishing, path + place->base), 1 << 20, &new), 0);
	assert_true(bytes_equal(buffer_bytes(&old), buffer_bytes(&new)));
	kit_remove_store(republishing);
	segments++;
	return 0;
}

/* Releases share stores, so the first must also be able to read what later ones write. */
static void format_1_is_written_with_the_same_bytes_and_names(void **state)
{
	republishing = *state;
	assert_int_equal(nftw(FIXTURE, republish, 16, FTW_PHYS), 0);
	assert_true(segments > 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(format_1_is_read_whole),
		test_with_kit(format_1_is_written_with_the_same_bytes_and_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
