/* store/account.h: matches `%a` in any letter case, as Slurm keeps accounts in lower case and file systems need not. */
#pragma once
#include "util/template.h"

/* As template_expand(), but each part of the path that holds the account is spelt as it exists: as given, else in upper
 * or lower case, else as its directory lists it. Where there is no such part, it stays as given. */
int account_expand(const char *template, const struct template_context *context, char path[PATH_MAX],
		   struct error *err);
