/* node/claim.h: keeps all of a job's copies on a node within `max_stage`, with no lock between its steps. */
#pragma once
#include "node/rundir.h"

/* Claims `wanted` bytes under `number` in `dir`, which is work/ of one of the job's directories, in place of what that
 * number had. If they do not fit, it claims `percent` of what is free. Returns what it got. */
uint64_t claim_space(const struct step *step, const struct dir *local, const struct dir *dir, uint32_t number,
		     uint64_t wanted, unsigned percent);

/* Lowers a claim. */
void claim_lower(const struct dir *dir, uint32_t number, uint64_t bytes);
