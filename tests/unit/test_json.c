#include "support/unit.h"
#include "util/json.h"
#include "util/table.h"

struct capture {
	char text[512];
	FILE *stream;
};

static FILE *start(struct capture *capture)
{
	return capture->stream = fmemopen(capture->text, sizeof capture->text, "w");
}

static const char *captured(struct capture *capture)
{
	fclose(capture->stream);
	return capture->text;
}

static void any_bytes_make_a_valid_string(void **state)
{
	struct capture capture;
	struct json json = { .stream = start(&capture) };

	(void)state;
	json_string(&json, NULL, "\"\\\n\x7f\xc2\x9b\xc3\xa9\xff\xed\xa0\x80\xe2\x82");
	assert_string_equal(captured(&capture),
			    "\"\\\"\\\\\\u000a\\u007f\\u009b\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\"");
}

static void values_nest_with_commas_between_them(void **state)
{
	struct capture capture;
	struct json json = { .stream = start(&capture) };

	(void)state;
	json_open(&json, NULL, '{');
	json_strings(&json, "none", &(struct names){ 0 });
	json_open(&json, "list", '[');
	json_number(&json, NULL, UINT64_MAX);
	json_optional(&json, NULL, "");
	json_close(&json, ']');
	json_bool(&json, "last", true);
	json_close(&json, '}');
	assert_string_equal(captured(&capture),
			    "{\n  \"none\": [],\n  \"list\": [\n    18446744073709551615,\n    null\n"
			    "  ],\n  \"last\": true\n}\n");
}

static void columns_line_up_by_characters(void **state)
{
	static const char *const cells[] = { "NAME", "N", "LAST", "\xc3\xa9t\xc3\xa9", "120", "\033x" };
	struct table table = { .alignment = "lrl" };
	struct capture capture;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cells); i++)
		table_cell(&table, "%s", cells[i]);
	assert_int_equal(table_flush(&table, start(&capture)), 0);
	assert_string_equal(captured(&capture), "NAME    N  LAST\n\xc3\xa9t\xc3\xa9   120  ?x\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_bytes_make_a_valid_string),
		cmocka_unit_test(values_nest_with_commas_between_them),
		cmocka_unit_test(columns_line_up_by_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
