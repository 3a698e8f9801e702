/* cli/doctor/checks.h: the checks of `doctor`, each in a file check_*.c. None changes a file, and those that read one
 * can hang with its file system. */
#pragma once
#include "cli/cli.h"
#include "cli/doctor/findings.h"

void check_config(struct findings *findings, const struct invocation *invocation);
void check_plugin(struct findings *findings, const struct invocation *invocation);

void check_store(struct findings *findings, const struct invocation *invocation);

/* The keys `seed`, `library` and `sysdb`. */
void check_sources(struct findings *findings, const struct invocation *invocation);

/* The key `local`: its space. */
void check_local(struct findings *findings, const struct invocation *invocation);
void check_locks(struct findings *findings, const struct invocation *invocation);

/* `environment` is as in miopen/variables.h. The first checks the two variables that we set, the second the rest. */
void check_cache_paths(struct findings *findings, struct bytes environment);
void check_variables(struct findings *findings, struct bytes environment);

/* Runs the operands as `run --mode readonly` would, and watches. With `aside`, their output goes to standard error. */
void check_program(struct findings *findings, const struct invocation *invocation, bool aside);
