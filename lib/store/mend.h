/* store/mend.h: gives all of a store the rights that its new parts get, as after a change of its parent's ACL. */
#pragma once
#include "store/locate.h"
#include "store/maintenance.h"

struct mend_result {
	uint64_t set;	  /* files and directories */
	uint64_t foreign; /* those that only their owners, or root, can change */
};

/* The store's own directory comes first, and is a failure if it cannot be changed. Other faults are only named. */
int mend_rights(struct store *store, const struct maintenance *maintenance, struct mend_result *result,
		struct error *err);
