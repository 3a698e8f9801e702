/* plugin/client.h: in sbatch, salloc and srun: refuses a wrong option before anything is queued. */
#pragma once
#include <slurm/spank.h>

/* The job's steps get it as SLURM_SPANK_ and this name. */
#define SUBMIT_DIR_CONTROL "miopen_submit_dir"

/* Each says what is wrong, and returns -1. `argv` has the plugin's arguments. */
int client_check_option(const char *option, int argc, char **argv);
int client_check_variable(void);

/* For relative paths. In Slurm 20.11, each srun puts its own directory into SLURM_SUBMIT_DIR. */
void client_pass_directory(spank_t spank);
