/* node/claim.h: keeps all of a job's copies on a node within `max_stage`, with no lock between its steps. */
#pragma once
#include "node/rundir.h"

/* Claims `wanted` bytes under `number` in `dir`, which is work/ of one of the job's directories, in place of what that
 * number had. If they do not fit, it claims `percent` of what is free. Returns what it got. */
uint64_t claim_space(const struct step *step, const struct dir *local, const struct dir *dir, uint32_t number,
		     uint64_t wanted, unsigned percent);

/* Adds up to `more` bytes to a claim of the step's, and returns how many. None once the disk is running low. */
uint64_t claim_more(const struct step *step, const struct rundir *run, const char *owner, uint64_t more);
/* Gives some of them back, or with UINT64_MAX all. */
void claim_less(const struct rundir *run, const char *owner, uint64_t bytes);

/* Whether so little of the file system is free that the rest must be left to the programs. */
bool claim_space_is_low(const struct rundir *run);

/* Lowers a claim. */
void claim_lower(const struct dir *dir, uint32_t number, uint64_t bytes);
