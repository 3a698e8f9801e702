/* Checks MIOpen's variables: those that defeat the cache, and those that are misspelt. */
#include "cli/doctor/checks.h"
#include "miopen/context.h"
#include "miopen/variables.h"
#include "protocol/environment.h"
#include "transfer/theirs.h"
#include "util/settings_text.h"
#include "util/text.h"

#define CHECK "variables"

static const char *const known[] = {
	DB_VARIABLE,
	KERNELS_VARIABLE,
	SYSTEM_VARIABLE,
	OPTIONS_VARIABLE,
	RUN_VARIABLE,
	OUR_SYSTEM_VARIABLE,
	STEP_OPTIONS_VARIABLE,
	"MIOPEN_CHECK_NUMERICS",
	"MIOPEN_COMPILE_PARALLEL_LEVEL",
	"MIOPEN_DEBUG_DISABLE_FIND_DB",
	"MIOPEN_DEBUG_DISABLE_SQL_WAL",
	"MIOPEN_DEBUG_DISABLE_SYSTEM_DB",
	"MIOPEN_DEBUG_DISABLE_USER_DB",
	"MIOPEN_DEVICE_ARCH",
	"MIOPEN_DEVICE_CU",
	"MIOPEN_DISABLE_CACHE",
	"MIOPEN_ENABLE_LOGGING",
	"MIOPEN_ENABLE_LOGGING_CMD",
	"MIOPEN_ENABLE_LOGGING_MPMT",
	"MIOPEN_ENABLE_LOGGING_ROCTX",
	"MIOPEN_FIND_ENFORCE",
	"MIOPEN_FIND_MODE",
	"MIOPEN_FIND_MODE_FUSION",
	"MIOPEN_GEMM_ENFORCE_BACKEND",
	"MIOPEN_LOG_LEVEL",
	"MIOPEN_TUNING_PATIENCE",
	"MIOPEN_TUNING_TIME_MS_MAX",
};

/* Not slips of the finger, but names that people expect or know from MIOpen's build. */
static const struct {
	const char *wrong, *right;
} guesses[] = {
	{ "MIOPEN_CACHE_DIR", KERNELS_VARIABLE },
	{ "MIOPEN_CACHE_PATH", KERNELS_VARIABLE },
	{ "MIOPEN_USER_CACHE_DIR", KERNELS_VARIABLE },
	{ "MIOPEN_USER_CACHE_PATH", KERNELS_VARIABLE },
	{ "MIOPEN_CUSTOM_CACHE_PATH", KERNELS_VARIABLE },
	{ "MIOPEN_CUSTOM_CACHE", KERNELS_VARIABLE },
	{ "MIOPEN_DB_PATH", DB_VARIABLE },
	{ "MIOPEN_USER_DB_DIR", DB_VARIABLE },
	{ "MIOPEN_USER_DB", DB_VARIABLE },
	{ "MIOPEN_SYSTEM_DB_DIR", SYSTEM_VARIABLE },
};

static const struct {
	const char *name, *effect;
} disablers[] = {
	{ "MIOPEN_DEBUG_DISABLE_FIND_DB", "searches anew in every run" },
	{ "MIOPEN_DEBUG_DISABLE_USER_DB", "ignores the cache's find and perf records" },
	{ "MIOPEN_DEBUG_DISABLE_SYSTEM_DB", "ignores AMD's tunings" },
};

/* The name that was meant, or NULL if this one is right or resembles none. */
static const char *meant_by(const char *name)
{
	/* Solver switches are hundreds, and differ in little. */
	unsigned least = text_starts_with(name, "MIOPEN_DEBUG_") ? 3 : 4;
	const char *nearest = NULL;

	for (size_t i = 0; i < COUNT_OF(guesses); i++)
		if (!strcmp(name, guesses[i].wrong))
			return guesses[i].right;
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		const unsigned distance = text_distance(name, known[i]);

		if (!strcmp(name, known[i]))
			return NULL;
		if (distance < least) {
			least = distance;
			nearest = known[i];
		}
	}
	return nearest;
}

static void check_spelling(struct findings *findings, const char *variable)
{
	static const char *const forms[] = { "APPTAINERENV_", "SINGULARITYENV_" };
	const char *form = "", *meant;
	char name[96];

	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (text_starts_with(variable, forms[i]))
			form = forms[i];
	variable += strlen(form);
	text_format(name, sizeof name, "%.*s", (int)strcspn(variable, "="), variable);
	if (!(meant = meant_by(name)))
		return;

	const bool ours = !strcmp(meant, DB_VARIABLE) || !strcmp(meant, KERNELS_VARIABLE);
	findings_remedy(findings_add(findings, LEVEL_WARNING, CHECK, "nothing reads %s%s; did you mean %s%s?", form,
				     name, form, meant),
			ours ? "delete it: with the cache, MIOpen needs no such variable" : "correct its name");
}

/* MIOpen takes a name in any letter case, or its number in the list, from 1. Returns that number, or 0. */
static unsigned check_choice(struct findings *findings, struct bytes environment, const char *name,
			     const char *const *choices)
{
	const char *value = variables_get(environment, name);
	char list[256] = "";
	uint64_t number = 0;

	if (!value || !*value)
		return 0;
	text_to_number(value, &number);
	for (unsigned i = 0; choices[i]; i++) {
		if (number == i + 1 || !strcasecmp(value, choices[i]))
			return i + 1;
		if (*choices[i])
			text_append(list, sizeof list, "%s%s", *list ? ", " : "", choices[i]);
	}
	findings_remedy(findings_add(findings, LEVEL_WARNING, CHECK, "MIOpen knows no %s=%s", name, value),
			"use one of %s", list);
	return 0;
}

static void check_search(struct findings *findings, struct bytes environment)
{
	enum {
		MODE_FAST = 2,
		ENFORCE_NONE = 1,
		ENFORCE_CLEAN = 5
	};
	static const char *const modes[] = {
		"NORMAL", "FAST", "HYBRID", "", "DYNAMIC_HYBRID", "TRUST_VERIFY", "TRUST_VERIFY_FULL", NULL
	};
	static const char *const enforced[] = { "NONE", "DB_UPDATE", "SEARCH", "SEARCH_DB_UPDATE", "DB_CLEAN", NULL };
	const unsigned enforce = check_choice(findings, environment, "MIOPEN_FIND_ENFORCE", enforced);

	if (check_choice(findings, environment, "MIOPEN_FIND_MODE", modes) == MODE_FAST)
		findings_remedy(findings_add(findings, LEVEL_NOTE, CHECK,
					     "with MIOPEN_FIND_MODE=FAST, MIOpen guesses and makes no find record"),
				"unset it for the runs that are to warm the cache");
	if (enforce > ENFORCE_NONE)
		findings_remedy(findings_add(findings, enforce == ENFORCE_CLEAN ? LEVEL_WARNING : LEVEL_NOTE, CHECK,
					     "MIOPEN_FIND_ENFORCE=%s %s", enforced[enforce - 1],
					     enforce == ENFORCE_CLEAN ? "deletes tunings from a job's copy only"
								      : "makes every run search again, warm or not"),
				enforce == ENFORCE_CLEAN ? "use miopen-cache forget --kind perf"
							 : "unset it once the tuning is saved");
}

void check_context(struct findings *findings, const struct context *context)
{
	/* These serve every program that a record of the default mode would. */
	static const char *const harmless[] = { "", "MIOPEN_FIND_MODE=NORMAL", "MIOPEN_FIND_MODE=HYBRID" };
	const char *remedy = "none is needed; to share with programs that lack these settings, drop them";
	bool is_harmless = !strcmp(context->switches, context->code);

	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		is_harmless |= !strcmp(context->switches, harmless[i]);
	if (*context->code)
		findings_remedy(findings_add(findings, LEVEL_NOTE, "context",
					     "kernels and find records are kept apart for programs that start with %s",
					     context->code),
				"%s", remedy);
	if (!is_harmless)
		findings_remedy(findings_add(findings, LEVEL_NOTE, "context",
					     "new find records will serve only programs that also have %s",
					     context->switches),
				"%s", remedy);
}

void check_variables(struct findings *findings, struct bytes environment)
{
	for (size_t at = 0; at < environment.size;) {
		const char *variable = (const char *)environment.data + at;

		at += strnlen(variable, environment.size - at) + 1;
		if (at <= environment.size)
			check_spelling(findings, variable);
	}
	for (size_t i = 0; i < COUNT_OF(disablers); i++)
		if (variables_is_on(variables_get(environment, disablers[i].name)))
			findings_remedy(findings_add(findings, LEVEL_WARNING, CHECK, "%s is on, so MIOpen %s",
						     disablers[i].name, disablers[i].effect),
					"unset it");
	check_search(findings, environment);
}

/* A named directory does no harm by itself, so this tells only where it would keep the cache from working. */
static void check_directory(struct findings *findings, const struct settings *settings, const char *name)
{
	const char *value = getenv(name);
	cleanup_close int fd = value ? open(value, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (value && *value && settings->default_mode != MODE_OFF &&
	    (!settings->shim || theirs_directory_kind(fd) == DIRECTORY_KEPT))
		findings_remedy(
			findings_add(findings, LEVEL_WARNING, CHECK,
				     "%s is set to \"%s\", so the site's default leaves MIOpen to use that directory",
				     name, value),
			"give the job --miopen-cache=persist, or delete the line that sets it");
}

static void check_disabled(struct findings *findings, const struct settings *settings)
{
	if (!variables_is_on(getenv(DISABLE_VARIABLE)))
		return;
	if (settings->shim)
		findings_remedy(findings_add(findings, LEVEL_WARNING, CHECK,
					     DISABLE_VARIABLE
					     " is on, so MIOpen compiles every kernel in every run, unless "
					     "the job names a mode"),
				"unset it, or give the job --miopen-cache=persist");
	else
		findings_remedy(findings_add(findings, LEVEL_FAULT, CHECK,
					     DISABLE_VARIABLE " is on, so MIOpen compiles every kernel in every run"),
				"unset it");
}

void check_environment(struct findings *findings, const struct invocation *invocation)
{
	cleanup(buffer_free) struct buffer environment = { 0 };
	struct context context;

	/* This is a child's copy of the environment. */
	environment_withdraw(&environment_of_process);
	if (variables_own(&environment) < 0)
		return;
	check_directory(findings, &invocation->settings, DB_VARIABLE);
	check_directory(findings, &invocation->settings, KERNELS_VARIABLE);
	check_disabled(findings, &invocation->settings);
	check_variables(findings, buffer_bytes(&environment));
	if (!findings->count)
		findings_add(findings, LEVEL_OK, CHECK, "none is misspelt or stands in the cache's way");
	/* A program tells its own context. */
	context_of(&context, buffer_bytes(&environment), (struct circumstances){ .has_system_find_db = true });
	if (!invocation->operand_count)
		check_context(findings, &context);
}
