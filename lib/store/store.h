/* store/store.h: an open store, and whom it is shared with. locate.h finds one. */
#pragma once
#include "store/rights.h"

/* The directory in a store that holds all of format 1. */
#define STORE_FORMAT "v1"

enum sharing {
	SHARING_PRIVATE,
	SHARING_GROUP, /* with the owning group of `rights` */
	SHARING_ACL
};

struct store {
	struct dir root; /* `fd` is -1 while the store does not exist; `path` is always set */
	enum sharing sharing;
	struct rights rights; /* its parent's, or its own if `shared_by_hand` */
	bool shared_by_hand;
	bool too_open;	     /* some can write it who cannot write its parent */
	bool world_readable; /* an administrator opened it to all, as for a seed, and what is added follows suit */
	bool in_home;	     /* so missing parents may be made */
	uid_t owner;
	char home[PATH_MAX];
};
