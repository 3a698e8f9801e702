/* plugin/container.h: whether a task's program will be able to load the shim. A plugin such as pyxis moves the task
 * into a container, before our hook or after it, and a loader complains in every process of an entry that it lacks. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

/* In `init`, after which Slurm removes the other plugins' options from the job's environment. */
void container_read_options(spank_t spank);
/* In the task, before any plugin's `task_init`. */
void container_note_root(void);

/* In the task, as its user. */
bool container_can_load(spank_t spank, const char *shim);
