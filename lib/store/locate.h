/* store/locate.h: finds a store from its templates, and decides whether to trust it and whom to share it with.
 * Like all that touches a store, this can hang with the file system. */
#pragma once
#include "store/store.h"
#include "util/template.h"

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
