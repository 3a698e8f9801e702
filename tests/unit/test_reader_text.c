#include "miopen/kinds.h"
#include "support/cachefile.h"
#include "util/text.h"

#define A "A:1.5,0,miopenConvolutionFwdAlgoGEMM"
#define B "B:2.5,0,miopenConvolutionFwdAlgoDirect"

/* Gives the records as "KEY=VALUE|", and then the damage. */
static const char *read_file(const struct dir *dir, struct reader_source source)
{
	cleanup_records struct record_list list = { 0 };
	static char text[8192];
	char key[64];

	cachefile_read(dir, "f", source, &list);
	text[0] = '\0';
	array_for_each(record, &list) {
		record_describe(source.kind, record->key, key, sizeof key);
		text_append(text, sizeof text, "%s=%.*s|", key, (int)record->value.size,
			    (const char *)record->value.data);
	}
	text_append(text, sizeof text, "%s", list.damage);
	return text;
}

static const char *read_text(const struct dir *dir, enum file_kind kind, bool hand_edited, const char *text)
{
	unit_write_file(dir, "f", text);
	return read_file(dir, (struct reader_source){ .kind = kind, .hand_edited = hand_edited });
}

static void the_first_line_and_the_first_item_win(void **state)
{
	assert_string_equal(read_text(*state, FILE_FIND, false, ""), "");
	assert_string_equal(read_text(*state, FILE_FIND, false, "\nk=" B ";" A ";B:9,9,x\n\nk=" A "\nj=" A "\n"),
			    "j=" A "|k=" B ";" A "|");
	assert_string_equal(read_text(*state, FILE_PERF_TEXT, false, "p=S:1;T:a: b;S:2\np=U:3\n"), "p S=1|p T=a: b|");
}

static void a_hand_edited_file_may_end_its_lines_in_any_way(void **state)
{
	assert_string_equal(read_text(*state, FILE_PERF_TEXT, true, "p=S:1\rq=S:2\r\nr=S:3\r\rwrong\rs=S:4\r"),
			    "p S=1|q S=2|r S=3|s S=4|f: dropped line 5: it has no \"=\"\n");
}

static void a_torn_last_line_is_dropped(void **state)
{
	assert_string_equal(read_text(*state, FILE_PERF_TEXT, false, "p=S:1\nq=S:1,2"),
			    "p S=1|f: dropped line 2: it is torn: the file ends within it\n");
}

static void records_that_are_run_together_are_dropped(void **state)
{
	assert_string_equal(read_text(*state, FILE_PERF_TEXT, false, "p=S:1,q=S:2\nq=S:3\n"),
			    "q S=3|f: dropped line 1: two records are run together\n");
}

static void a_malformed_item_costs_only_itself(void **state)
{
	assert_string_equal(read_text(*state, FILE_FIND, false, "k=C:1,0,miopenConv;" A ";D\n=" A "\nj=\nwords\n"),
			    "k=" A "|f: dropped part of line 1: 2 of its solvers are malformed\n"
			    "f: dropped line 2: it has no key\n"
			    "f: dropped line 3: it has no well-formed solver\n"
			    "f: dropped line 4: it has no \"=\"\n");
}

static void an_editors_habits_are_accepted_on_request(void **state)
{
	const char *text = "\xef\xbb\xbfj=" A "\r\n \r\n  k=" B " \t\r\nl=" A;

	assert_string_equal(read_text(*state, FILE_FIND, true, text), "j=" A "|k=" B "|l=" A "|");
	assert_null(strchr(read_text(*state, FILE_FIND, false, text), '|'));
}

static void much_damage_takes_few_lines(void **state)
{
	const char *result = read_text(*state, FILE_FIND, false, "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n");

	assert_true(text_ends_with(result, "line 10: it has no \"=\"\nf: dropped more, in 2 places\n"));
}

static void endless_lines_and_huge_files_are_refused(void **state)
{
	const struct reader_source source = { .kind = FILE_PERF_TEXT };
	cleanup_close int fd = cachefile_open(*state, "f");

	assert_int_equal(fs_write_at(fd, "p=S:1\n", 6, 0), 0);
	assert_int_equal(fs_write_at(fd, "x=S:2\nq=S:3\n", 12, 3 * RECORD_MAX_LINE), 0);
	assert_string_equal(read_file(*state, source), "p S=1|q S=3|f: dropped line 2: it is too long\n");
	assert_int_equal(ftruncate(fd, READER_MAX_TEXT), 0);
	assert_contains(read_file(*state, source), "f: dropped the rest of the file: it has a line without end\n");
	assert_int_equal(ftruncate(fd, READER_MAX_TEXT + 1), 0);
	assert_string_equal(read_file(*state, source), "f: dropped the file: it is too large\n");
}

static void a_fifo_is_not_read(void **state)
{
	const struct dir *dir = *state;

	assert_int_equal(mkfifoat(dir->fd, "f", 0600), 0);
	assert_contains(read_file(dir, (struct reader_source){ .kind = FILE_FIND }), "not a regular file");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_dir(the_first_line_and_the_first_item_win),
		test_in_dir(a_hand_edited_file_may_end_its_lines_in_any_way),
		test_in_dir(a_torn_last_line_is_dropped),
		test_in_dir(records_that_are_run_together_are_dropped),
		test_in_dir(a_malformed_item_costs_only_itself),
		test_in_dir(an_editors_habits_are_accepted_on_request),
		test_in_dir(much_damage_takes_few_lines),
		test_in_dir(endless_lines_and_huge_files_are_refused),
		test_in_dir(a_fifo_is_not_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
