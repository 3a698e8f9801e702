/* util/settings.h: the keys, their defaults and their values. Needs libc alone and never exits: the plugin links it. */
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/error.h"

enum mode {
	MODE_OFF,
	MODE_ISOLATE,
	MODE_READONLY,
	MODE_STRICT,
	MODE_PERSIST
};
enum verbosity {
	REPORT_QUIET,
	REPORT_SUMMARY,
	REPORT_VERBOSE
};

enum share {
	SHARE_NONE,
	SHARE_NODE,
	SHARE_ALL
};

/* Users may set the keys before KEY_FIRST_SITE. */
enum key {
	KEY_MODE,
	KEY_STORE,
	KEY_NAME,
	KEY_SEED,
	KEY_SYSDB,
	KEY_LIBRARY,
	KEY_CHECKPOINT,
	KEY_REPORT,
	KEY_SHARE,
	KEY_SHIM,
	KEY_DEFAULT,
	KEY_DEVICE,
	KEY_ACCOUNT_SUFFIX,
	KEY_LOCAL,
	KEY_DEADLINE,
	KEY_MAX_STAGE,
	KEY_MAX_STORE,
	KEY_HELPER,
	KEY_CONFIG,
	KEY_COUNT,
	KEY_FIRST_SITE = KEY_DEFAULT,
};

/* Where a value came from, lowest rank first. */
enum source {
	FROM_DEFAULT,
	FROM_CONFIG,
	FROM_PLUGSTACK,
	FROM_VARIABLE,
	FROM_STEP, /* that a command runs in */
	FROM_OPTION
};

struct settings {
	uint64_t mode, default_mode;   /* enum mode; `mode` counts only if its source is not FROM_DEFAULT */
	uint64_t report;	       /* enum verbosity */
	uint64_t share, shim;	       /* enum share; 0 or 1 */
	uint64_t checkpoint, deadline; /* seconds */
	uint64_t max_stage, max_store; /* bytes */
	char name[65], account_suffix[65];
	char store[PATH_MAX], seed[PATH_MAX], sysdb[PATH_MAX], library[PATH_MAX], local[PATH_MAX]; /* templates */
	char device[PATH_MAX], helper[PATH_MAX], config[PATH_MAX];
	enum source source[KEY_COUNT];
};

void settings_init(struct settings *settings);

const char *settings_key_name(enum key key);
const char *settings_mode_name(uint64_t mode);

/* Finds one of the keys before `end`, in any letter case and with '-' for '_'. Else names the nearest, and all. */
int settings_find_key(const char *name, enum key end, enum key *key, struct error *err);

/* Takes `value` as it is, with no quotes or comments. An empty one restores that of `base`, or the default. */
int settings_set(struct settings *settings, enum key key, const char *value, enum source source,
		 const struct settings *base, struct error *err);

/* The value as settings_set() takes it. */
void settings_format(const struct settings *settings, enum key key, char value[PATH_MAX]);

/* Checks what involves several keys, once all sources have had their say. */
int settings_check(const struct settings *settings, struct error *err);

/* Reads "90", "90s", "5m", "1.5 h", "30 days". */
bool settings_parse_duration(const char *text, uint64_t *seconds);

static inline bool mode_warms(uint64_t mode)
{
	return mode >= MODE_READONLY;
}
