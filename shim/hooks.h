/* hooks.h: redirects a few of libMIOpen's own imports and exports. No other library's calls change, but for one
 * variable of MIOpen's compiler. */
#pragma once

#include <link.h>

/* Both may be called again for the same library. */
void hooks_install(const struct dl_phdr_info *miopen);
void hooks_install_compiler(const struct dl_phdr_info *comgr);
