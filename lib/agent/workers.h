/* agent/workers.h: gives the workers inside one task a cache each, through the socket in the run directory.
 *
 * A worker sends "cache NAME COUNT PATH\n": its name ("-" for a new cache), how many such workers its task has, and its
 * present MIOPEN_USER_DB_PATH. The answer is "ok PATH\n" or "error TEXT\n". The sender and its descendants then belong
 * to that cache. */
#pragma once
#include "agent/state.h"

/* Without the socket, workers fall back on cold caches, so a failure is no error. */
void workers_listen(struct agent *agent);

void workers_advance(struct agent *agent);

/* Whether it would take another connection now. */
bool workers_accepts(const struct agent *agent);
