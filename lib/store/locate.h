/* store/locate.h: finds a store from its templates, and decides whether to trust it and whom to share it with.
 * Like all that touches a store, this can hang with the file system. */
#pragma once
#include "store/rights.h"
#include "util/template.h"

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

#define STORE_CLOSED ((struct store){ .root.fd = -1 })
#define cleanup_store cleanup(store_close)

/* Takes the first template whose parent the user can enter, or could make inside their home. Only ENOENT and EACCES
 * move on to the next. Creates nothing. Fails with EPERM if the store is not to be trusted, and with EPROTO if it is of
 * a newer format. */
int store_locate(struct store *store, const char *templates, const struct template_context *context, struct error *err);

/* Likewise, but takes a store that is `too_open`, so that its rights can be put right. */
int store_locate_to_mend(struct store *store, const char *templates, const struct template_context *context,
			 struct error *err);

/* Looks at the same path again, as the store may have been made or removed since. */
int store_reopen(struct store *store, struct error *err);

/* Durably makes the store if it is missing. An empty directory of the user's gets the store's group and mode. */
int store_make(struct store *store, struct error *err);

/* Fails with EPERM if a part of a store with this mode is not to be trusted. */
int store_check_mode(const char *path, mode_t mode, struct error *err);

void store_close(struct store *store);
