/* plugin/node.h: a step's hooks in slurmstepd and its tasks, and the job's epilog. None of them can fail. */
#pragma once
#include <slurm/spank.h>

/* `option` is the step's value, or NULL. */
void node_begin(spank_t spank, int argc, char **argv, const char *option);

/* In each task, as root and then as the user. In `strict` the second may end the task. */
void node_share_mounts(spank_t spank);
void node_start_task(spank_t spank);

void node_end_task(spank_t spank);
void node_end(void);
void node_end_job(spank_t spank, int argc, char **argv);
