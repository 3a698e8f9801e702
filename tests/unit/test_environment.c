#include "support/unit.h"

#include "protocol/environment.h"
#include "util/text.h"

static const struct environment *const own = &environment_of_process;

static void export_for(const char *ready)
{
	cleanup_free char *copy = strdup(ready);

	environment_export(own, copy, 3);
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
	export_for("/l/run");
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
	static const char *const readies[] = { "/l/run", "/l/run\n/l/staged\nstaged", "/l/run\n/opt/db" };
	static const char *const variables[] = { "MIOPEN_USER_DB_PATH", "APPTAINERENV_MIOPEN_CUSTOM_CACHE_DIR",
						 "MIOPEN_SYSTEM_DB_PATH", "APPTAINER_MOUNT", "SINGULARITY_MOUNT" };
	char before[4096], after[4096];

	(void)state;
	for (size_t ready = 0; ready < COUNT_OF(readies); ready++) {
		for (unsigned chosen = 0; chosen < 1u << COUNT_OF(variables); chosen++) {
			clearenv();
			for (size_t i = 0; i < COUNT_OF(variables); i++)
				if (chosen >> i & 1)
					setenv(variables[i], variables[i], 1);
			snapshot(before, sizeof before);
			export_for(readies[ready]);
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
	export_for("/l/run");
	setenv("MIOPEN_USER_DB_PATH", "/l/running", 1);
	unsetenv("MIOPEN_CACHE_RUN");
	assert_string_equal(environment_users_own(own), "MIOPEN_USER_DB_PATH");
	environment_withdraw(own);
	assert_string_equal(environ[0], "MIOPEN_USER_DB_PATH=/l/running");
	assert_null(environ[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_forms_change_together),
		cmocka_unit_test(withdrawing_restores_exactly_what_the_user_had),
		cmocka_unit_test(what_a_script_set_later_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
