#include "miopen/context.h"
#include "miopen/topology.h"
#include "support/cachefile.h"
#include "transfer/process.h"
#include "util/text.h"

#define NORMAL "MIOPEN_FIND_MODE=NORMAL"
#define HYBRID "MIOPEN_FIND_MODE=HYBRID"
#define NO_GEMM "MIOPEN_DEBUG_CONV_GEMM=0"
#define DETERMINISTIC "MIOPEN_DEBUG_CONVOLUTION_DETERMINISTIC=1"

static const struct circumstances usual = { .has_system_find_db = true };

static struct context context_in(struct bytes words)
{
	struct context context;

	context_of(&context, words, usual);
	return context;
}

#define assert_switches(words, expected) \
	do { \
		const struct context made = context_in(LITERAL(words)); \
		assert_string_equal(made.switches, expected); \
	} while (0)

static unsigned rank(const char *reader, const char *made)
{
	return context_rank(bytes_of(reader), bytes_of(made));
}

static void switches_have_one_spelling(void **state)
{
	(void)state;
	assert_switches(
		"MIOPEN_DEBUG_X=Yes\0MIOPEN_DEBUG_CONV_DIRECT=disabled\0MIOPEN_DEBUG_X=0\0MIOPEN_DEBUG_CONV_FFT=\0"
		"MIOPEN_DEBUG_NEW=a b\n\0",
		"MIOPEN_DEBUG_CONV_DIRECT=0 MIOPEN_DEBUG_NEW=a%20b%0a MIOPEN_DEBUG_X=1");
	assert_switches("MIOPEN_FIND_MODE=1\0", NORMAL);
	assert_switches("MIOPEN_FIND_MODE=hybrid\0", HYBRID);
}

static void logging_and_defaults_change_nothing(void **state)
{
	(void)state;
	assert_switches("MIOPEN_LOG_LEVEL=6\0MIOPEN_DEBUG_COMGR_LOG_CALLS=1\0MIOPEN_DEBUG_LOGGING_QUIETING_DISABLE=1\0"
			"MIOPEN_DEBUG_SAVE_TEMP_DIR=1\0MIOPEN_DEBUG_DISABLE_SQL_WAL=1\0MIOPEN_DEBUG_CONV_GEMM\0",
			"");
	assert_switches("MIOPEN_DEBUG_CONV_GEMM=on\0MIOPEN_FIND_MODE=5\0MIOPEN_FIND_ENFORCE=NONE\0"
			"MIOPEN_DEBUG_OPENCL_WAVE64_NOWGP=0\0HIPRTC_COMPILE_OPTIONS_APPEND=\0",
			"");
	assert_switches(CALL_ATTRIBUTE ".1=0\0" CALL_ATTRIBUTE ".0=4294967295\0" CALL_FIND_MODE
				       "=5\0" CALL_TUNING_POLICY "=1\0",
			"");
}

static void every_call_of_the_api_counts(void **state)
{
	(void)state;
	assert_switches(CALL_ATTRIBUTE ".1=0\0" CALL_ATTRIBUTE ".1=1\0", DETERMINISTIC);
	assert_switches(CALL_FIND_MODE "=3\0", CALL_FIND_MODE "=3");
	assert_switches(HYBRID "\0" CALL_FIND_MODE "=3\0", HYBRID);
	assert_switches(CALL_WORKSPACE_LIMIT "=0\0", CALL_WORKSPACE_LIMIT "=0");
}

static void a_forced_search_is_a_normal_one(void **state)
{
	(void)state;
	assert_switches("MIOPEN_FIND_MODE=FAST\0MIOPEN_FIND_ENFORCE=search\0", NORMAL);
	assert_true(context_in(LITERAL("MIOPEN_FIND_ENFORCE=4\0")).forced);
	assert_false(context_in(LITERAL("MIOPEN_FIND_ENFORCE=1\0")).forced);
}

static void a_missing_system_database_counts_where_it_would_be_asked(void **state)
{
	struct context context;

	(void)state;
	assert_switches("MIOPEN_DEBUG_DISABLE_SYSTEM_DB=1\0", "system=none");
	context_of(&context, LITERAL(""), (struct circumstances){ .without_shim = true });
	assert_string_equal(context.switches, "shim=off system=none");
	context_of(&context, LITERAL(NORMAL "\0"), (struct circumstances){ .has_system_find_db = false });
	assert_string_equal(context.switches, NORMAL);
}

static void switches_that_do_not_fit_still_tell_processes_apart(void **state)
{
	cleanup(buffer_free) struct buffer words = { 0 };
	char word[64];

	(void)state;
	for (int i = 0; i < 100; i++) {
		text_format(word, sizeof word, "MIOPEN_DEBUG_SOLVER_%03d=0", i);
		assert_int_equal(buffer_append(&words, word, strlen(word) + 1), 0);
	}
	const struct context first = context_in(buffer_bytes(&words));

	assert_true(text_starts_with(first.switches, "MIOPEN_DEBUG_SOLVER_000=0 "));
	assert_int_equal(strlen(strrchr(first.switches, ' ')), strlen(" #") + 16);
	assert_false(rank(first.switches, ""));
	words.data[words.size - 2] = '1';
	const struct context second = context_in(buffer_bytes(&words));

	assert_false(rank(second.switches, first.switches));
}

static void a_record_serves_only_readers_who_would_do_no_better(void **state)
{
	(void)state;
	assert_true(rank("", NORMAL) > rank("", HYBRID) && rank("", HYBRID) > rank("", "") && rank("", ""));
	assert_false(rank(HYBRID, "") || rank(NORMAL, HYBRID) || rank("MIOPEN_FIND_MODE=TRUST_VERIFY", NORMAL));
	assert_true(rank(NO_GEMM, NO_GEMM) > rank(NO_GEMM, "") && rank(NO_GEMM, "") && rank(DETERMINISTIC, ""));
	assert_false(rank("", NO_GEMM) || rank("", DETERMINISTIC) || rank("", "shim=off") ||
		     rank(NO_GEMM, DETERMINISTIC));
	/* These may add solvers. */
	assert_false(rank("MIOPEN_DEBUG_ENABLE_DEPRECATED_SOLVERS=1", "") || rank(CALL_FIND_MODE "=3", ""));
	assert_true(rank("system=none", "") && rank("system=none", NORMAL));
	assert_false(rank("", "system=none") || rank("", HYBRID " system=none"));
}

static void other_code_is_another_build_of_the_same_library(void **state)
{
	static const char *const ids[] = { "0123abcd", "88eb83b984cf065f1a304d2dc5c60e155423c971",
					   "88eb83b984cf065f1a304d2dc5c60e155423c97188eb83b984cf065f1a304d2d" };
	const struct context plain = context_in(LITERAL(NO_GEMM "\0"));
	const struct context a = context_in(LITERAL("HIPRTC_COMPILE_OPTIONS_APPEND=-O1\0"));
	const struct context b = context_in(LITERAL("HIPRTC_COMPILE_OPTIONS_APPEND=-O2\0"));

	(void)state;
	assert_false(rank(a.switches, "") || rank("", a.switches));
	for (size_t i = 0; i < COUNT_OF(ids); i++) {
		struct build library = { .id = "" };

		text_copy(library.id, sizeof library.id, ids[i]);
		const struct build same = context_kernel_build(&library, &plain),
				   first = context_kernel_build(&library, &a),
				   second = context_kernel_build(&library, &b);

		assert_string_equal(same.id, ids[i]);
		assert_string_not_equal(first.id, second.id);
		assert_string_not_equal(first.id, ids[i]);
		assert_true(context_is_of_library(first.id, ids[i]) && context_is_of_library(ids[i], ids[i]));
		assert_false(context_is_of_library(first.id, "0123abcd0") || context_is_of_library(ids[i], "0123"));
	}
}

static struct trust trust_after(struct bytes first, struct bytes late)
{
	static struct hello hello;
	struct profile profile;

	hello = (struct hello){ .build = "ab",
				.first_size = (uint32_t)first.size,
				.size = (uint32_t)(first.size + late.size) };
	memcpy(mempcpy(hello.words, first.data, first.size), late.data, late.size);
	process_profile_of(&profile, &hello, usual);
	return process_trust(&profile, &hello);
}

static void what_changes_after_the_hello_withholds_what_it_affects(void **state)
{
	(void)state;
	struct trust trust =
		trust_after(LITERAL(NO_GEMM "\0"), LITERAL("MIOPEN_LOG_LEVEL=5\0" CALL_ATTRIBUTE ".1=0\0"));

	assert_true(trust.kernels && trust.find_records && trust.perf_records);
	trust = trust_after(LITERAL(NO_GEMM "\0"), LITERAL("MIOPEN_DEBUG_CONV_GEMM=\0"));
	assert_true(trust.kernels && !trust.find_records && trust.perf_records);
	trust = trust_after(LITERAL(""), LITERAL(CALL_ATTRIBUTE ".1=1\0"));
	assert_true(trust.kernels && !trust.find_records);
	trust = trust_after(LITERAL("HIPRTC_COMPILE_OPTIONS_APPEND=\0"),
			    LITERAL("HIPRTC_COMPILE_OPTIONS_APPEND=-O1\0"));
	assert_true(!trust.kernels && !trust.find_records && trust.perf_records);
}

static size_t count_kept(const struct dir *topology, const char *const *list)
{
	cleanup(names_free) struct names files = { 0 };

	for (; *list; list++)
		names_add(&files, *list);
	topology_narrow(topology->path, &files);
	return files.count;
}

static void the_topology_rules_other_gpus_out_but_never_all(void **state)
{
	static const char *const mixed[] = { "gfx90a6e.ukdb", "batchnorm_gfx90a6e.HIP.3_4_0_.udb.txt", "gfx942130.ukdb",
					     "miopen_1.0.0.udb", NULL };
	const struct dir *topology = *state;
	cleanup_dir struct dir processor = DIR_CLOSED, gpu = DIR_CLOSED;
	struct error err;

	assert_int_equal(count_kept(topology, mixed), 4);
	assert_int_equal(dir_make_at(&processor, topology, "0", &err) | dir_make_at(&gpu, topology, "1", &err), 0);
	unit_write_file(&processor, "properties", "cpu_cores_count 64\ngfx_target_version 0\n");
	unit_write_file(&gpu, "properties", "cpu_cores_count 0\ngfx_target_version 90010\n");
	assert_int_equal(count_kept(topology, mixed), 3);
	assert_int_equal(count_kept(topology, mixed + 2), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(switches_have_one_spelling),
		cmocka_unit_test(logging_and_defaults_change_nothing),
		cmocka_unit_test(every_call_of_the_api_counts),
		cmocka_unit_test(a_forced_search_is_a_normal_one),
		cmocka_unit_test(a_missing_system_database_counts_where_it_would_be_asked),
		cmocka_unit_test(switches_that_do_not_fit_still_tell_processes_apart),
		cmocka_unit_test(a_record_serves_only_readers_who_would_do_no_better),
		cmocka_unit_test(other_code_is_another_build_of_the_same_library),
		cmocka_unit_test(what_changes_after_the_hello_withholds_what_it_affects),
		test_in_dir(the_topology_rules_other_gpus_out_but_never_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
