/* plugin/speak.h: lets slurmstepd write to the step's standard error, which may be a pipe that nobody reads. */
#pragma once

/* Runs `say` in a process of its own, and gives up on it after two seconds. slurmstepd has threads, so `say` may format
 * and write, but not allocate. */
void speak_briefly(void (*say)(void));
