#include "client.h"

#include <stdlib.h>
#include <unistd.h>

#include "site.h"
#include "util/settings_text.h"
#include "util/text.h"

static bool option_was_given;

int client_check_option(const char *option, int argc, char **argv)
{
	/* Inside a job, srun gives us the job's value and then its own. */
	static struct settings settings, site;
	static bool site_is_known;
	const char *variable = getenv(OPTIONS_VARIABLE);
	struct error err;

	if (!option_was_given) {
		/* A mistake in either is for others to report. */
		site_is_known = site_load(&site, argc, argv, NULL, &err) == 0;
		settings = site;
		settings_apply_option(&settings, variable ? variable : "", FROM_VARIABLE, &site, &err);
		option_was_given = true;
	}
	if (settings_apply_option(&settings, option, FROM_OPTION, &site, &err) == 0 &&
	    (!site_is_known || settings.source[KEY_SYSDB] < FROM_VARIABLE || settings_check(&settings, &err) == 0))
		return 0;
	text_say("%s", err.text);
	return -1;
}

int client_check_variable(void)
{
	static struct settings settings;
	const char *variable = getenv(OPTIONS_VARIABLE);
	struct error err;

	settings_init(&settings);
	if (!variable || settings_apply_option(&settings, variable, FROM_VARIABLE, NULL, &err) == 0)
		return 0;
	text_say(OPTIONS_VARIABLE ": %s", err.text);
	return -1;
}

void client_pass_directory(spank_t spank)
{
	char directory[PATH_MAX];

	if ((option_was_given || getenv(OPTIONS_VARIABLE)) && getcwd(directory, sizeof directory))
		spank_job_control_setenv(spank, SUBMIT_DIR_CONTROL, directory, 1);
}
