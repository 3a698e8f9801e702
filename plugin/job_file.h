/* plugin/job_file.h: a file of root's in /run for each job that has started an agent on this node. By it the epilog
 * knows, without a fork, that it has nothing to do; and a batch step, that another step has used its cache. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

void job_file_set_used(uint32_t job);

/* Says that this step is at work, until the descriptor that it returns is closed. -1 if there is no saying so. */
int job_file_hold(uint32_t job);

/* Whether a step is at work, other than the one with that descriptor. */
bool job_file_is_held(uint32_t job, int own_fd);

/* False also where there is no telling. */
bool job_file_shows_no_use(uint32_t job);

/* Returns whether the job may have left something. */
bool job_file_remove(uint32_t job);
