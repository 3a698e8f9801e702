#include "cli/doctor/checks.h"
#include "cli/doctor/messages.h"
#include "cli/naming.h"
#include "cli/selector.h"
#include "support/cachefile.h"

static struct findings findings;

static void kernels_go_where_the_release_opens_them(void **state)
{
	const unsigned both = KERNELS_PLAIN | KERNELS_VERSIONED;
	char file[FILE_PATH_SIZE];

	(void)state;
	assert_int_equal(naming_kernel_dirs("2.20.0.abc", ""), KERNELS_PLAIN);
	assert_int_equal(naming_kernel_dirs("3.5.0.7b887858b5", ""), KERNELS_PLAIN);
	assert_int_equal(naming_kernel_dirs("3.5.1.abc", "/opt/rocm/lib/libMIOpen.so.1.0.70200"), KERNELS_PLAIN);
	assert_int_equal(naming_kernel_dirs("3.5.1.abc", "/lib/libMIOpen.so.1"), both);
	assert_int_equal(naming_kernel_dirs("3.5.2", ""), KERNELS_VERSIONED);
	assert_int_equal(naming_kernel_dirs("3.10.0", ""), KERNELS_VERSIONED);
	naming_kernel_file("gfx90a6e", "3.5.2", file);
	assert_string_equal(file, "3.5.2./gfx90a6e.ukdb");
	naming_kernel_file("gfx90a6e", "3.6.0.a.b", file);
	assert_string_equal(file, "3.6.0.a.b/gfx90a6e.ukdb");
}

static void each_user_file_has_its_system_file(void **state)
{
	static const char *const pairs[][2] = {
		{ "3.5.2./gfx90a6e.ukdb", "gfx90a6e.kdb" },
		{ "gfx906_64.OpenCL.2_14_0_.ufdb.txt", "gfx906_64.OpenCL.fdb.txt" },
		{ "gfx90a6e.HIP.3_4_0_.fusion.ufdb.txt", "gfx90a6e.HIP.fusion.fdb.txt" },
		{ "batchnorm_gfx942130.HIP.3_5_1_abc.udb.txt", "batchnorm_gfx942130.db.txt" },
		{ "gfx1030_36_1.1.0.udb", "gfx1030_36.db" },
		{ "miopen_1.0.0.udb", "miopen.db" },
	};
	char name[FILE_PATH_SIZE];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		assert_true(files_system_name(pairs[i][0], name));
		assert_string_equal(name, pairs[i][1]);
	}
}

static void an_architecture_is_no_gpu_and_a_date_no_version(void **state)
{
	char version[FILE_VERSION_SIZE];

	(void)state;
	assert_true(naming_is_gpu("gfx90878") && naming_is_gpu("gfx1030_36") && naming_is_gpu("gfx90a_xnack6e"));
	assert_false(naming_is_gpu("gfx90a") || naming_is_gpu("gfx1030") || naming_is_gpu("gfx90a/../x"));
	assert_false(naming_same_architecture("gfx1030", "gfx1031_20") || naming_same_architecture("", "gfx90a6e"));
	assert_false(naming_directory_version("2026.03.02.run", version));
}

static bool selects(struct selector selector, enum file_kind kind, struct bytes key)
{
	return selector_matches(&selector, kind, &(struct entry){ .record.key = key });
}

static void a_pattern_fits_a_whole_name_or_key(void **state)
{
	const struct bytes kernel = LITERAL("naive_conv.cpp.o\0 -DA=[1] -mcpu=gfx90a");

	(void)state;
	assert_true(selects((struct selector){ .kernel = "naive_conv.cpp" }, FILE_KERNELS, kernel));
	assert_true(selects((struct selector){ .kernel = "*-mcpu=gfx90a" }, FILE_KERNELS, kernel));
	assert_true(selects((struct selector){ .key = "naive_conv.cpp.o -DA=[1] -mcpu=gfx90a" }, FILE_KERNELS, kernel));
	assert_false(selects((struct selector){ .kernel = "naive" }, FILE_KERNELS, kernel));
	assert_false(selects((struct selector){ .kernel = "*" }, FILE_FIND, bytes_of("8-16-F")));
	assert_false(selects((struct selector){ .key = "8-16-*" }, FILE_FIND, bytes_of("128-16-F")));
	assert_true(selects((struct selector){ .key = "2x16xF" }, FILE_PERF_TEXT, LITERAL("2x16xF\0Solver")));
}

static const char *verdict_on(const char *variable)
{
	const struct bytes environment = { (const uint8_t *)variable, strlen(variable) + 1 };
	struct context context;

	findings = (struct findings){ .count = 0 };
	check_variables(&findings, environment);
	context_of(&context, environment, (struct circumstances){ .has_system_find_db = true });
	check_context(&findings, &context);
	assert_true(!findings.count || *findings.items[0].remedy);
	return findings.items[0].text;
}

static void misspelt_variables_are_named_and_others_are_not(void **state)
{
	static const char *const harmless[] = { "MIOPEN_LOG_LEVEL=5",
						"MIOPEN_FIND_MODE=normal",
						"MIOPEN_FIND_MODE=5",
						"MIOPEN_DISABLE_CACHE=0",
						"MIOPEN_PATH=/opt",
						"MIOPEN_DIR=/opt",
						"MIOPEN_DEBUG_LOGGING_QUIETING_DISABLE=1",
						"PATH=/bin" };

	(void)state;
	assert_contains(verdict_on("MIOPEN_CUSTOM_CAHCE_DIR=/x"), "did you mean MIOPEN_CUSTOM_CACHE_DIR?");
	assert_contains(verdict_on("miopen_find_mode=1"), "did you mean MIOPEN_FIND_MODE?");
	assert_contains(verdict_on("MIOPEN_CACHE_DIR=/x"), "did you mean MIOPEN_CUSTOM_CACHE_DIR?");
	assert_contains(verdict_on("SINGULARITYENV_MIOPEN_USERDB_PATH=/x"), "SINGULARITYENV_MIOPEN_USER_DB_PATH?");
	assert_contains(verdict_on("MIOPEN_FIND_MODE=quick"), "knows no");
	assert_contains(verdict_on("MIOPEN_FIND_ENFORCE=5"), "DB_CLEAN");
	assert_contains(verdict_on("MIOPEN_DEBUG_CONV_DIRECT=off"), "also have MIOPEN_DEBUG_CONV_DIRECT=0");
	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		assert_string_equal(verdict_on(harmless[i]), "");
}

static void a_message_is_found_once_wherever_it_lies_in_a_long_line(void **state)
{
	static struct messages messages;

	(void)state;
	for (size_t padding = sizeof messages.line - 100; padding < sizeof messages.line + 10; padding++) {
		messages = (struct messages){ .lines = 0 };
		findings = (struct findings){ .count = 0 };
		messages_feed(&messages, bytes_of("MIOpen(HIP): Info2 [LockFile] /tmp/miopen-lockfiles/a.lock\n"));
		for (size_t i = 0; i < padding; i++)
			messages_feed(&messages, bytes_of("#"));
		messages_feed(&messages, bytes_of("disk I/O"));
		messages_feed(&messages, bytes_of(" error: x"));
		assert_int_equal(messages_explain(&messages, &findings), 1);
		assert_contains(findings.items[0].text, "(line 2: \"disk I/O error");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_go_where_the_release_opens_them),
		cmocka_unit_test(each_user_file_has_its_system_file),
		cmocka_unit_test(an_architecture_is_no_gpu_and_a_date_no_version),
		cmocka_unit_test(a_pattern_fits_a_whole_name_or_key),
		cmocka_unit_test(misspelt_variables_are_named_and_others_are_not),
		cmocka_unit_test(a_message_is_found_once_wherever_it_lies_in_a_long_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
