/* node/space.h: how much of the node's disk our copies may take. It goes by what is on the disk, so nothing has to be
 * given back on paper, and a job's steps need no lock. */
#pragma once
#include "node/rundir.h"

/* For one piece of work, such as a round. Starts as all zeroes but for its first three fields. */
struct space {
	const struct step *step;
	const struct rundir *run;
	const char *owner; /* no two of a step have the same at one time */

	bool is_measured;
	uint64_t room, taken;
	uint64_t booked; /* what it may still take without measuring, as the job's other steps count it as gone */
};

#define cleanup_space cleanup(space_end)
void space_end(struct space *space);

/* What may be added while the job's directories stay within `max_stage` and half of the free space, and the disk stays
 * well above low. Once it is sure of `wanted`, it may tell less than there is. */
uint64_t space_room(struct space *space, uint64_t wanted);

/* Whether so many bytes may be written now. If so, they no longer count as room. */
bool space_take(struct space *space, uint64_t bytes);

/* Takes up to so many bytes, and returns how many. It allocates them to the empty file, so that other jobs see them as
 * gone. The file's size stays, and truncating it frees what was not used. */
uint64_t space_reserve(struct space *space, int fd, uint64_t bytes);

/* What is free beyond the part that belongs to the programs. */
uint64_t space_headroom(const struct rundir *run);

static inline bool space_is_low(const struct rundir *run)
{
	return !space_headroom(run);
}

/* The end of a sentence that says what did not fit. */
struct space_limits {
	char text[96];
};

struct space_limits space_limits(const struct step *step);
