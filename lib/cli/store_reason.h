/* cli/store_reason.h: says why the store is the one that it is, and who shares it. */
#pragma once
#include "cli/cli.h"
#include "store/locate.h"

struct store_reason {
	const char *source;	 /* "default", "config", "variable", "step" or "option" */
	char template[PATH_MAX]; /* the one of the list that led to it */
	char group[256];	 /* empty unless it is shared with one group and no more */
	char text[2 * PATH_MAX]; /* "set in /etc/miopen-cache.conf; shared with group p42" */
};

void store_reason_explain(struct store_reason *reason, const struct invocation *invocation, const struct store *store);
