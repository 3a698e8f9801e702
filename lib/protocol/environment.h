/* protocol/environment.h: the variables that a task gets, and taking them back. Needs libc alone. */
#pragma once
#include <stdbool.h>

#define RUN_VARIABLE "MIOPEN_CACHE_RUN"
#define DB_VARIABLE "MIOPEN_USER_DB_PATH"
#define KERNELS_VARIABLE "MIOPEN_CUSTOM_CACHE_DIR"
#define SYSTEM_VARIABLE "MIOPEN_SYSTEM_DB_PATH"
/* The system directory that we exported, which need not be below the run directory. */
#define OUR_SYSTEM_VARIABLE "MIOPEN_CACHE_SYSDB"
#define CACHES_DIR "caches"

/* A job's environment under Slurm, or the process's own. */
struct environment {
	/* The value lasts until that variable changes. */
	const char *(*get)(void *context, const char *name);
	/* A NULL value removes the variable. */
	void (*set)(void *context, const char *name, const char *value);
	void *context;
};

extern const struct environment environment_of_process;

/* The name of a variable by which the user chose MIOpen's paths, or NULL. Before environment_withdraw(), this finds
 * only those that no enclosing step has overridden already. */
const char *environment_users_own(const struct environment *environment);

/* Removes all that an enclosing step added, and restores the user's values. */
void environment_withdraw(const struct environment *environment);

/* Gives the variables to the task `task`. `ready` is the text of the agent's CONTROL_READY, and is changed. It must run
 * as the task's user. */
void environment_export(const struct environment *environment, char *ready, unsigned task);

/* Points a task's variables at another cache of the same step. */
void environment_redirect(const struct environment *environment, const char *cache);

void environment_say_overridden(const char *name);
