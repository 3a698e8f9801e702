/* util/privilege.h: what the helper does as root, and how it stops being root. */
#pragma once
#include <stddef.h>
#include <sys/types.h>

#include "util/error.h"

struct identity {
	uid_t uid;
	gid_t gid;
	gid_t *groups; /* NULL to take them from the account database */
	size_t group_count;
};

/* Gives the process limits of its own, in place of the job's, and undoes slurmstepd's shield from the OOM killer. */
void privilege_set_limits(void);

/* Becomes that user for good, and non-dumpable, so that the user cannot attach to a process outside their job. */
int privilege_drop(const struct identity *identity, struct error *err);
