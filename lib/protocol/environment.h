/* protocol/environment.h: the variables that a task gets, and taking them back. Needs libc alone. */
#pragma once
#include "protocol/hello.h"

#include <stdbool.h>
#include <stddef.h>

/* A job's environment under Slurm, or the process's own. */
struct environment {
	/* The value lasts until that variable changes. */
	const char *(*get)(void *context, const char *name);
	/* A NULL value removes the variable. */
	void (*set)(void *context, const char *name, const char *value);
	void *context;
};

extern const struct environment environment_of_process;

/* The value of MIOPEN_CACHE_OPTIONS with which the step began, so that a command can tell a later one from it. */
#define STEP_OPTIONS_VARIABLE "MIOPEN_CACHE_STEP_OPTIONS"

/* In the run directory: a link to the shim's entry in LD_PRELOAD. */
#define SHIM_LINK "shim"
/* Apptainer replaces a container's LD_PRELOAD with ours, after its shell has evaluated that, unless it is told not to.
 * So this follows the entry there. Evaluated, it is a space and the libraries that the container would have had: the
 * image's, or else the host's, if the shell's restore_env brings the host's variables. As it is, it names a link to the
 * shim, so it has no space, colon or slash. */
#define IMAGE_PRELOAD "${IFS%??}${LD_PRELOAD-${__exported_env__+$(restore_env;echo${IFS}${" HOST_PRELOAD_VARIABLE "})}}"

/* What an agent has made ready for its tasks. */
struct offer {
	const char *run;
	const char *shim, *system; /* each may be NULL */
	bool system_is_staged;	   /* it is our copy */
	bool warms_caches;	   /* a task asks for its cache to be warmed */
	bool is_strict, by_default;
};

/* As the text of CONTROL_READY. Parsing changes the text, into which the offer then points. */
void offer_format(const struct offer *offer, char *text, size_t size);
struct offer offer_parse(char *text);

/* The name of a variable by which the user chose MIOpen's paths, or NULL. Before environment_withdraw(), this finds
 * only those that no enclosing step has overridden already. */
const char *environment_users_own(const struct environment *environment);

/* Removes all that an enclosing step added, and restores the user's values. */
void environment_withdraw(const struct environment *environment);

/* Gives the variables to the task `task`. */
void environment_export(const struct environment *environment, const struct offer *offer, unsigned task);

/* For `strict`: makes MIOpen fail in a program that lacks the shim. */
void environment_need_shim(const struct environment *environment, const char *run);

/* Points a task's variables at another cache of the same step. */
void environment_redirect(const struct environment *environment, const char *cache);
/* Adds the shim to LD_PRELOAD, unless it is there. */
void environment_preload(const struct environment *environment, const char *shim);
