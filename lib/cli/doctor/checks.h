/* cli/doctor/checks.h: the checks of `doctor`, each in a file check_*.c. None leaves a change, and those that read a
 * file can hang with its file system. */
#pragma once
#include "cli/cli.h"
#include "cli/doctor/findings.h"
#include "miopen/context.h"

void check_config(struct findings *findings, const struct invocation *invocation);
void check_plugin(struct findings *findings, const struct invocation *invocation);

void check_store(struct findings *findings, const struct invocation *invocation);

/* The keys `seed`, `library` and `sysdb`. */
void check_sources(struct findings *findings, const struct invocation *invocation);

#define LOCAL_REMEDY \
	"set the key local to a directory that all can write; if only compute nodes have it, run doctor there with " \
	"srun"

/* The key `local`: its space. */
void check_local(struct findings *findings, const struct invocation *invocation);
void check_shim(struct findings *findings, const struct invocation *invocation);

/* Only without the shim, which gives MIOpen another temporary directory. */
void check_locks(struct findings *findings, const struct invocation *invocation);

/* The system directory that MIOPEN_SYSTEM_DB_PATH or the key `library` leads to. */
void check_system(struct findings *findings, const struct invocation *invocation);
void check_system_directory(struct findings *findings, const char *path, bool is_named, bool has_find_db);
void check_tunings(struct findings *findings, const struct invocation *invocation);

/* This process's variables. It looks at the directories that they name. */
void check_environment(struct findings *findings, const struct invocation *invocation);
/* What is misspelt or changes a search. `environment` is as in miopen/variables.h. */
void check_variables(struct findings *findings, struct bytes environment);
void check_context(struct findings *findings, const struct context *context);

/* Runs the operands as `run --mode readonly` would, and watches. With `aside`, their output goes to standard error. */
void check_program(struct findings *findings, const struct invocation *invocation, bool aside);
