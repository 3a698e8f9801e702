/* miopen/variables.h: reads environments: NAME=VALUE strings, each ended by a NUL. */
#pragma once
#include <strings.h>

#include "util/bytes.h"

/* Gives the next string and moves past it, or NULL. A last one that has no end is left out. */
const char *variables_next(struct bytes *rest);

/* The value of the first variable of that name, or NULL. */
const char *variables_get(struct bytes environment, const char *name);

/* Whether MIOpen takes this value, which may be NULL, of a variable such as MIOPEN_DISABLE_CACHE for "on". It is inline
 * for the plugin, which links nothing of this layer. */
static inline bool variables_is_on(const char *value)
{
	static const char *const off_words[] = { "", "0", "no", "off", "false", "disable", "disabled" };

	for (size_t i = 0; value && i < sizeof off_words / sizeof *off_words; i++)
		if (!strcasecmp(value, off_words[i]))
			return false;
	return value != NULL;
}

/* Appends the calling process's environment. Returns -1 when memory runs out. */
int variables_own(struct buffer *environment);
