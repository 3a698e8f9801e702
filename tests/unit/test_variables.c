#include "miopen/lockfiles.h"
#include "miopen/variables.h"
#include "support/cachefile.h"
#include "util/text.h"

static void the_first_whole_variable_of_a_name_counts(void **state)
{
	const struct bytes environment = LITERAL("AB=1\0A=2\0A=3\0C=torn");
	cleanup(buffer_free) struct buffer own = { 0 };

	(void)state;
	assert_string_equal(variables_get(environment, "A"), "2");
	assert_null(variables_get(environment, "C"));
	assert_null(variables_get((struct bytes){ 0 }, "A"));
	setenv("TEST_VARIABLE", "here", true);
	assert_int_equal(variables_own(&own), 0);
	assert_string_equal(variables_get(buffer_bytes(&own), "TEST_VARIABLE"), "here");
}

static void on_and_off_have_many_spellings(void **state)
{
	(void)state;
	assert_true(variables_is_on("1") && variables_is_on("Yes") && variables_is_on("enabled"));
	assert_false(variables_is_on(NULL) || variables_is_on("") || variables_is_on("0") || variables_is_on("OFF"));
}

static void only_the_locks_of_our_directories_are_removed(void **state)
{
	/* The MD5 of "abc". */
#define OURS "900150983cd24fb0d6963f7d28e17f72_"
	const struct dir *dir = *state;
	cleanup(names_free) struct names db_dirs = { 0 }, left = { 0 };
	cleanup_dir struct dir locks = DIR_CLOSED;
	struct error err;

	assert_string_equal(lockfiles_temporary_dir(LITERAL("TEMP=/b\0TMP=/a\0")), "/a");
	assert_string_equal(lockfiles_temporary_dir(LITERAL("HOME=/h\0")), "/tmp");

	assert_int_equal(dir_make_at(&locks, dir, "miopen-lockfiles", &err), 0);
	unit_write_file(&locks, OURS "g.ufdb.txt.lock", "");
	unit_write_file(&locks, "000150983cd24fb0d6963f7d28e17f72_g.ufdb.txt.lock", "");
	assert_int_equal(symlinkat("elsewhere", locks.fd, OURS "link.lock"), 0);
	names_add(&db_dirs, "other");
	names_add(&db_dirs, "abc/");
	lockfiles_remove(dir->path, &db_dirs);
	assert_int_equal(dir_list(&locks, &left, &err), 0);
	assert_int_equal(left.count, 2);
	assert_false(names_contain(&left, OURS "g.ufdb.txt.lock"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_whole_variable_of_a_name_counts),
		cmocka_unit_test(on_and_off_have_many_spellings),
		test_in_dir(only_the_locks_of_our_directories_are_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
