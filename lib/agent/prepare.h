/* agent/prepare.h: what a step needs before its tasks start. Only `strict` and `sysdb` touch shared storage for it. */
#pragma once

#include "agent/state.h"

/* Sets `offer` to the text of CONTROL_READY. */
int prepare_step(struct agent *agent, char *offer, size_t size, struct error *err);
