/* agent/clients.h: leads each process through its stages. */
#pragma once

#include "agent/state.h"

/* Takes the descriptors over, and sets them to -1. */
void clients_add(struct agent *agent, const char *name, int *fd, int fds[HELLO_FDS]);
struct client *clients_find(const struct agent *agent, const char *name);

void clients_tell(struct agent *agent, struct client *client, enum event event);
/* Looks for those that have exited. Only between rounds. */
void clients_notice_exits(struct agent *agent);
void clients_advance(struct agent *agent);

/* Whether a round is under way or due, or results are being returned. */
bool clients_are_busy(const struct agent *agent);

/* Merges a process's results into the user's directory, in that child. */
void clients_start_return(struct agent *agent, struct client *client, struct child *child);
/* Releases that child if it has ended, and tells whether it had. */
bool clients_reap_return(struct agent *agent, struct child *child);
