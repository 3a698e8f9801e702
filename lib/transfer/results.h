/* transfer/results.h: merges the records of a process that tuned into the directories that MIOPEN_USER_DB_PATH names,
 * where tuning recipes look for them, or into the home's if they would be lost. Nothing else changes a user's
 * directory. It can hang with their file system. */
#pragma once

#include "transfer/greet.h"

/* A child's work: from a `struct greet_request` to no result. */
int results_return(const void *request, void *result, struct error *err);
