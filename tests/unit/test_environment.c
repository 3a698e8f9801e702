#include "support/unit.h"

#include "protocol/environment.h"
#include "util/text.h"

static const struct environment *const own = &environment_of_process;

#define SHIM "/l/run/miopen-cache.1/shim.so"

static void export_for(struct offer offer)
{
	char text[256];

	offer.run = "/l/run";
	offer_format(&offer, text, sizeof text);
	offer = offer_parse(text);
	environment_export(own, &offer, 3);
}

/* All variables, sorted, one to a line. */
static void snapshot(char *text, size_t size)
{
	cleanup(names_free) struct names names = { 0 };

	for (char **variable = environ; variable && *variable; variable++)
		names_add(&names, *variable);
	names_sort(&names);
	*text = '\0';
	array_for_each(name, &names)
		text_append(text, size, "%s\n", *name);
}

static void all_forms_change_together(void **state)
{
	(void)state;
	clearenv();
	setenv("SINGULARITY_MOUNT", "type=bind,src=/data,dst=/data", 1);
	export_for((struct offer){ .shim = NULL });
	assert_string_equal(getenv("MIOPEN_USER_DB_PATH"), "/l/run/caches/3");
	assert_string_equal(getenv("APPTAINERENV_MIOPEN_CUSTOM_CACHE_DIR"), "/l/run/caches/3");
	assert_string_equal(getenv("SINGULARITYENV_MIOPEN_CACHE_RUN"), "/l/run");
	assert_string_equal(getenv("APPTAINER_MOUNT"),
			    "type=bind,src=/data,dst=/data\ntype=bind,src=/l/run,dst=/l/run");
	assert_string_equal(getenv("SINGULARITY_MOUNT"), getenv("APPTAINER_MOUNT"));
	assert_null(getenv("MIOPEN_SYSTEM_DB_PATH"));
}

static void withdrawing_restores_exactly_what_the_user_had(void **state)
{
	static const struct offer offers[] = {
		{ .shim = NULL },
		{ .shim = SHIM, .is_strict = true },
		{ .shim = SHIM, .system = "/l/staged", .system_is_staged = true },
		{ .system = "/opt/db" },
	};
	static const char *const variables[] = { "MIOPEN_USER_DB_PATH",	  "APPTAINERENV_MIOPEN_CUSTOM_CACHE_DIR",
						 "MIOPEN_SYSTEM_DB_PATH", "APPTAINER_MOUNT",
						 "SINGULARITY_MOUNT",	  "LD_PRELOAD",
						 "AMD_COMGR_CACHE_DIR",	  "MIOPEN_DEBUG_DISABLE_SQL_WAL" };
	char before[8192], after[8192];

	(void)state;
	for (size_t ready = 0; ready < COUNT_OF(offers); ready++) {
		for (unsigned chosen = 0; chosen < 1u << COUNT_OF(variables); chosen++) {
			clearenv();
			for (size_t i = 0; i < COUNT_OF(variables); i++)
				if (chosen >> i & 1)
					setenv(variables[i], variables[i], 1);
			snapshot(before, sizeof before);
			export_for(offers[ready]);
			environment_redirect(own, "/l/run/caches/3.rank0");
			assert_null(environment_users_own(own));
			environment_withdraw(own);
			snapshot(after, sizeof after);
			assert_string_equal(after, before);
		}
	}
}

static void what_a_script_set_later_stays(void **state)
{
	(void)state;
	clearenv();
	setenv("MIOPEN_USER_DB_PATH", "/earlier", 1);
	export_for((struct offer){ .shim = NULL });
	setenv("MIOPEN_USER_DB_PATH", "/l/running", 1);
	unsetenv("MIOPEN_CACHE_RUN");
	assert_string_equal(environment_users_own(own), "MIOPEN_USER_DB_PATH");
	environment_withdraw(own);
	assert_string_equal(environ[0], "MIOPEN_USER_DB_PATH=/l/running");
	assert_null(environ[1]);
}

static void the_shim_comes_after_the_users_libraries(void **state)
{
	(void)state;
	clearenv();
	setenv("LD_PRELOAD", "a.so b.so", 1);
	setenv("SINGULARITYENV_LD_PRELOAD", "c.so", 1);
	export_for((struct offer){ .shim = SHIM });
	environment_preload(own, SHIM);
	assert_string_equal(getenv("LD_PRELOAD"), "a.so b.so:" SHIM);
	assert_string_equal(getenv("APPTAINERENV_LD_PRELOAD"), "c.so:" SHIM);
	assert_string_equal(getenv("SINGULARITYENV_LD_PRELOAD"), "c.so:" SHIM);
}

static void the_default_leaves_the_users_paths_to_the_shim(void **state)
{
	(void)state;
	clearenv();
	setenv("MIOPEN_USER_DB_PATH", "/mine", 1);
	export_for((struct offer){ .shim = SHIM, .by_default = true });
	assert_string_equal(getenv("MIOPEN_USER_DB_PATH"), "/mine");
	assert_null(getenv("MIOPEN_CUSTOM_CACHE_DIR"));
	assert_null(getenv("AMD_COMGR_CACHE_DIR"));
	assert_string_equal(getenv("LD_PRELOAD"), SHIM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_forms_change_together),
		cmocka_unit_test(withdrawing_restores_exactly_what_the_user_had),
		cmocka_unit_test(the_shim_comes_after_the_users_libraries),
		cmocka_unit_test(the_default_leaves_the_users_paths_to_the_shim),
		cmocka_unit_test(what_a_script_set_later_stays),
	};

	/* The tests clear the variable that asks for it. */
	if (getenv("CMOCKA_MESSAGE_OUTPUT"))
		cmocka_set_message_output(CM_OUTPUT_TAP);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
