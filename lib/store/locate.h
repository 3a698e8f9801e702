/* store/locate.h: finds a store from its templates, and decides whether to trust it and whom to share it with.
 * Like all that touches a store, this can hang with the file system. */
#pragma once
#include "util/template.h"

struct store {
	struct dir root; /* `fd` is -1 while the store does not exist; `path` is always set */
	bool shared;	 /* with `group`; else private */
	gid_t group;
	bool world_readable; /* an administrator opened it to all, as for a seed, and what is added follows suit */
	bool in_home;	     /* so missing parents may be made */
};

#define STORE_CLOSED ((struct store){ .root.fd = -1 })
#define cleanup_store cleanup(store_close)

/* Takes the first template whose parent the user can enter, or could make inside their home. Only ENOENT and EACCES
 * move on to the next. Creates nothing. Fails with EPERM if the store is not to be trusted, and with EPROTO if it is of
 * a newer format. */
int store_locate(struct store *store, const char *templates, const struct template_context *context, struct error *err);

void store_close(struct store *store);
