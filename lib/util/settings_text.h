/* util/settings_text.h: settings as people type them, in an option, a file or plugstack.conf. Needs libc alone. */
#pragma once
#include "util/settings.h"

#define OPTIONS_VARIABLE "MIOPEN_CACHE_OPTIONS"

enum {
	SETTINGS_MAX_OPTION = 32 << 10,
	SETTINGS_MAX_FILE = 1 << 20
};

/* Applies "[MODE][,KEY=VALUE...]", which may not name a site's key. "KEY=" restores the value in `site`. */
int settings_apply_option(struct settings *settings, const char *option, enum source source,
			  const struct settings *site, struct error *err);

/* Applies lines of KEY=VALUE, changing `text`, which has a NUL after its `size` bytes. `path` is for messages. */
int settings_apply_lines(struct settings *settings, char *text, size_t size, const char *path, struct error *err);

/* Applies the file that `config` names. Only the default one may be missing. */
int settings_apply_config(struct settings *settings, struct error *err);

/* Applies a plugin's arguments, which Slurm has split at every space. */
int settings_apply_arguments(struct settings *settings, int count, char *const *arguments, struct error *err);
