/* Checks the databases that are not the store's: the system's, and the user's own tunings. */
#include "cli/doctor/checks.h"
#include "cli/export/sysdir.h"
#include "protocol/environment.h"
#include "util/text.h"

void check_system_directory(struct findings *findings, const char *path, bool is_named, bool has_find_db)
{
	if (has_find_db)
		findings_add(findings, LEVEL_OK, "system", "MIOpen sees the system's databases%s%s",
			     *path ? " in " : "", path);
	else if (is_named)
		findings_remedy(findings_add(findings, LEVEL_WARNING, "system",
					     SYSTEM_VARIABLE
					     " names %s, which has no find database, and hides any that "
					     "came with MIOpen",
					     path),
				"unset it, or make a complete directory with miopen-cache export --sysdb");
	else
		findings_remedy(findings_add(findings, LEVEL_NOTE, "system",
					     "this MIOpen has no system find database%s%s, so it searches more",
					     *path ? " in " : "", path),
				"none is needed; AMD's own packages of MIOpen have such databases");
}

void check_system(struct findings *findings, const struct invocation *invocation)
{
	const char *named = getenv(SYSTEM_VARIABLE);
	cleanup(sysdir_close) struct sysdir system = SYSDIR_CLOSED;
	struct build build = { .path = "" };
	char path[PATH_MAX];
	struct error err;

	/* A program tells which directory it really gets. check_sources() names a bad library. */
	if (invocation->operand_count)
		return;
	if (*invocation->settings.library &&
	    template_expand(invocation->settings.library, &invocation->context, path, &err) == 0)
		library_identify(path, false, &build, &err);
	if (sysdir_open(&system, NULL, &build, &err) < 0)
		findings_add_error(findings, LEVEL_WARNING, "system", err.text,
				   "MIOpen then has no system databases: correct or unset " SYSTEM_VARIABLE);
	else if (system.is_known)
		check_system_directory(findings, system.dir.path, named && *named, sysdir_has_find_db(&system));
}

static void look_for_tunings(struct findings *findings, const char *path)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir dir = DIR_CLOSED;
	struct stat status;
	uint64_t files = 0;
	struct error err;

	if (dir_open(&dir, path, &err) < 0 || dir_list(&dir, &names, &err) < 0)
		return;
	array_for_each(name, &names)
		files +=
			files_traits(*name)->is_tuning && fstatat(dir.fd, *name, &status, 0) == 0 && status.st_size > 0;
	if (files)
		findings_remedy(
			findings_add(findings, LEVEL_NOTE, "tunings",
				     "%s has %s, whose tunings serve your own jobs only unless they were imported",
				     path, text_count(files, "perf database").text),
			"to share them, run miopen-cache import %s --library LIB", path);
}

void check_tunings(struct findings *findings, const struct invocation *invocation)
{
	char path[PATH_MAX];

	/* This is a child's copy of the environment. */
	environment_withdraw(&environment_of_process);
	if (getenv(DB_VARIABLE))
		look_for_tunings(findings, getenv(DB_VARIABLE));
	if (text_format(path, sizeof path, "%s/.config/miopen", invocation->context.home))
		look_for_tunings(findings, path);
}
