#include "miopen/textmerge.h"
#include "support/cachefile.h"

static void add(struct additions *additions, struct bytes key, const char *value, bool replaces)
{
	struct addition *added = additions_add(additions, &(struct record){ key, bytes_of(value) });

	assert_non_null(added);
	added->replaces = replaces;
}

/* Returns how many were written. */
static size_t assert_merged(enum file_kind kind, const char *text, struct additions *additions, const char *expected)
{
	cleanup(buffer_free) struct buffer merged = { 0 };
	size_t written = 0;

	assert_int_equal(textmerge(kind, bytes_of(text), additions, &merged) | buffer_append(&merged, "", 1), 0);
	assert_string_equal((char *)merged.data, expected);
	array_for_each(addition, additions)
		written += addition->is_written;
	return written;
}

static void other_lines_stay_as_they_were_typed(void **state)
{
	cleanup(additions_free) struct additions additions = { 0 };

	(void)state;
	add(&additions, LITERAL("z"), "S:1", false);
	add(&additions, LITERAL("b"), "S:2", false);
	add(&additions, LITERAL("c"), "S:3", false);
	assert_int_equal(assert_merged(FILE_FIND, "# mine\r\n\nb=T:9\r\nlast=T:1", &additions,
				       "# mine\r\n\nb=T:9\r\nlast=T:1\nc=S:3\nz=S:1\n"),
			 2);
}

static void a_find_record_replaces_the_line_that_miopen_reads(void **state)
{
	cleanup(additions_free) struct additions additions = { 0 };

	(void)state;
	add(&additions, LITERAL("a"), "S:1", true);
	assert_int_equal(assert_merged(FILE_FIND, "ab=T:1\na=T:2;U:3\na=T:4\n", &additions, "ab=T:1\na=S:1\na=T:4\n"),
			 1);
	assert_int_equal(assert_merged(FILE_FIND, "a=S:1\r\n", &additions, "a=S:1\r\n"), 0);
}

static void perf_records_merge_by_solver(void **state)
{
	cleanup(additions_free) struct additions additions = { 0 };

	(void)state;
	add(&additions, LITERAL("p\0B"), "new:1", true);
	add(&additions, LITERAL("p\0C"), "new", false);
	add(&additions, LITERAL("p\0D"), "new", false);
	add(&additions, LITERAL("q\0A"), "1", false);
	add(&additions, LITERAL("q\0B"), "2", false);
	assert_int_equal(assert_merged(FILE_PERF_TEXT, "p=A:old;B:old;C:old\r\n", &additions,
				       "p=B:new:1;D:new;A:old;C:old\nq=A:1;B:2\n"),
			 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(other_lines_stay_as_they_were_typed),
		cmocka_unit_test(a_find_record_replaces_the_line_that_miopen_reads),
		cmocka_unit_test(perf_records_merge_by_solver),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
