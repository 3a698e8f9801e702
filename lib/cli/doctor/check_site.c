/* Checks the site's configuration, and the plugin against the installed Slurm. */
#include "build_config.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/slurm.h"
#include "util/settings_text.h"

static void check_writers(struct findings *findings, const char *check, const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & S_IWOTH)
		findings_remedy(findings_add(findings, LEVEL_FAULT, check,
					     "anyone can write %s, so the plugin refuses it", path),
				"an administrator must run chmod o-w on it");
}

void check_config(struct findings *findings, const struct invocation *invocation)
{
	const struct settings *settings = &invocation->settings;
	struct error err;

	if (invocation->site_error.code)
		findings_add_error(findings, LEVEL_FAULT, "config", invocation->site_error.text,
				   "correct that file; until then the cache is off");
	else if (settings_check(settings, &err) < 0)
		findings_add_error(findings, LEVEL_FAULT, "config", err.text, "correct the keys");
	else if (access(settings->config, F_OK) < 0)
		findings_add(findings, LEVEL_OK, "config", "there is no %s, so the defaults apply", settings->config);
	else
		findings_add(findings, LEVEL_OK, "config", "%s is valid; jobs without an option run in the mode %s",
			     settings->config, settings_mode_name(settings->default_mode));
	check_writers(findings, "config", settings->config);
}

static void check_release(struct findings *findings, const struct plugin_line *line)
{
	struct slurm_release built, installed;
	struct error err;

	if (slurm_plugin_release(line->path, &built, &err) < 0)
		findings_add_error(findings, LEVEL_FAULT, "plugin", err.text,
				   "install the plugin there, or correct the path in plugstack.conf");
	else if (!slurm_installed_release(&installed))
		findings_remedy(findings_add(findings, LEVEL_NOTE, "plugin",
					     "%s was built for Slurm %s, and sinfo -V does not tell which is installed",
					     line->path, built.text),
				"put Slurm's commands in PATH");
	else if (strcmp(built.text, installed.text) != 0)
		findings_remedy(findings_add(findings, LEVEL_FAULT, "plugin",
					     "%s was built for Slurm %s, but %s is installed", line->path, built.text,
					     installed.text),
				"an administrator must build the plugin again, against the headers of Slurm %s",
				installed.text);
	else
		findings_add(findings, LEVEL_OK, "plugin", "%s is enabled in %s, and fits Slurm %s", line->path,
			     line->file, installed.text);
}

/* The command does not read plugstack.conf, so it would look after another store than jobs use. */
static void compare_keys(struct findings *findings, const struct invocation *invocation, const struct settings *site)
{
	static const enum key shared[] = {
		KEY_STORE, KEY_NAME, KEY_SEED, KEY_ACCOUNT_SUFFIX, KEY_LOCAL, KEY_MAX_STORE
	};
	char theirs[PATH_MAX], ours[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(shared); i++) {
		const char *name = settings_key_name(shared[i]);

		settings_format(site, shared[i], theirs);
		settings_format(&invocation->settings, shared[i], ours);
		if (invocation->settings.source[shared[i]] < FROM_VARIABLE && strcmp(theirs, ours) != 0)
			findings_remedy(
				findings_add(findings, LEVEL_WARNING, "plugin",
					     "jobs get %s=%s from the plugin's line, but this command has \"%s\"", name,
					     theirs, ours),
				"give the command --%s, or have an administrator set the key in " BUILD_CONFIG, name);
	}
}

static void check_arguments(struct findings *findings, const struct invocation *invocation,
			    const struct plugin_line *line)
{
	const int count = (int)line->arguments.count;
	static struct settings site;
	struct error err;

	settings_init(&site);
	if (settings_apply_arguments(&site, count, line->arguments.items, &err) < 0 ||
	    settings_apply_config(&site, &err) < 0 ||
	    settings_apply_arguments(&site, count, line->arguments.items, &err) < 0) {
		findings_add_error(findings, LEVEL_FAULT, "plugin", err.text,
				   "an administrator must correct that; until then the cache is off");
		return;
	}
	if (access(site.helper, X_OK) < 0)
		findings_remedy(findings_add(findings, LEVEL_FAULT, "plugin", "cannot run the plugin's helper %s: %s",
					     site.helper, strerror(errno)),
				"install miopen-cache there on every node, or set the key helper");
	check_writers(findings, "plugin", site.helper);
	check_writers(findings, "config", site.config);
	compare_keys(findings, invocation, &site);
}

void check_plugin(struct findings *findings, const struct invocation *invocation)
{
	cleanup(slurm_free_line) struct plugin_line line = { .found = false };

	if (!slurm_find_plugin(&line)) {
		findings_remedy(findings_add(findings, LEVEL_NOTE, "plugin",
					     "found no slurm.conf; miopen-cache run works without Slurm"),
				"if this machine does have Slurm, set SLURM_CONF");
		return;
	}
	if (!line.found) {
		findings_remedy(findings_add(findings, LEVEL_WARNING, "plugin",
					     "%s does not enable the plugin, so Slurm knows no --miopen-cache",
					     line.file),
				"use miopen-cache run, or have an administrator add the line: optional " BUILD_PLUGIN);
		return;
	}
	check_release(findings, &line);
	check_arguments(findings, invocation, &line);
	if (line.required)
		findings_remedy(findings_add(findings, LEVEL_NOTE, "plugin",
					     "the plugin is \"required\", so after an upgrade of Slurm no job starts "
					     "until it is rebuilt"),
				"an administrator can make it \"optional\" in %s", line.file);
}
