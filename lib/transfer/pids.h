/* transfer/pids.h: tells when all processes that are younger than this one have greater ids. A large node has thousands
 * of older ones, mostly kernel threads, and a program waits while /proc is searched. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

/* How many processes and threads the node has ever started, or 0 if it does not say. */
uint64_t pids_count_forks(void);

/* An id below which there is no younger process: our own, or 0 if ids may have wrapped around. `forks` is the count
 * from when this process was new. */
pid_t pids_oldest_of_younger(uint64_t forks);
