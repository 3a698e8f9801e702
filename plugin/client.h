/* plugin/client.h: in sbatch, salloc and srun: refuses a wrong option before anything is queued. */
#pragma once

/* Each says what is wrong, and returns -1. `argv` has the plugin's arguments. */
int client_check_option(const char *option, int argc, char **argv);
int client_check_variable(void);
