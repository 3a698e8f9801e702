/* cli/entries.h: lists live entries with their origin, a line or a JSON object each. */
#pragma once
#include "cli/scope.h"

/* NULL takes all. */
typedef bool entries_filter(const void *context, enum file_kind kind, const struct entry *entry);

/* Streams the entries of all the scope's shelves: as a table, or with --json as the array `entries`. */
void entries_list(struct scope *scope, entries_filter *filter, const void *context);
