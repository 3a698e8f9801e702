/* miopen/variables.h: what MIOpen's environment variables mean for the cache. An environment is as /proc gives it:
 * NAME=VALUE strings, each ended by a NUL. */
#pragma once
#include <strings.h>

#include "util/bytes.h"

enum {
	SWITCHES_SIZE = 1024
};

/* The value of the first variable of that name, or NULL. */
const char *variables_get(struct bytes environment, const char *name);

/* The MIOPEN_DEBUG_* variables that can change what a search finds, as sorted NAME=VALUE words with "0" and "1" for
 * all spellings of off and on; "" if there are none. Words that do not fit are replaced by a hash of them all. */
void variables_switches(struct bytes environment, char switches[SWITCHES_SIZE]);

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
