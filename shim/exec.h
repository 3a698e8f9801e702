/* exec.h: editing a list such as LD_PRELOAD. */
#pragma once

#include <stdbool.h>

/* Writes the user's entries, and the shim's after them or not at all. `to` needs room for `list`, ':' and that. */
char *exec_edit_list(char *to, const char *list, bool with_shim);
