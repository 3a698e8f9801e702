/* agent/catch_up.h: nobody follows the store while no program runs. So a task's next program first has one look, for
 * what other steps and jobs have saved meanwhile. */
#pragma once

#include "agent/state.h"

/* For a process that has just been given its `fetch`. */
void catch_up_for(struct agent *agent, const struct client *client);

/* Until when processes of that build wait for it, as a time of clock_ms(); 0 if there is no look. */
int64_t catch_up_deadline(const struct fetch *fetch);

void catch_up_advance(struct agent *agent);
