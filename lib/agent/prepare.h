/* agent/prepare.h: all that comes before the tasks start. */
#pragma once
#include "agent/state.h"

/* Makes the caches, and starts listing the store. */
int prepare_begin(struct agent *agent, struct error *err);

/* Stages `sysdb`, if it is set, and adds the lines of CONTROL_READY that name the outcome. */
void prepare_sysdb(struct agent *agent, char *ready, size_t size);

/* Takes the listing when it comes, which under the site's `default` may be after the tasks have started. */
void prepare_advance(struct agent *agent);

/* Gives each task its placeholders. */
void prepare_place(struct agent *agent);

/* Fails if `strict` could not keep its promise. */
int prepare_check_strict(struct agent *agent, struct error *err);
