/* cli/import/graft.h: adds foreign entries to a shelf. Their generations mean nothing there, so each gets a new one. */
#pragma once
#include "cli/pile.h"
#include "cli/scope.h"

/* What became of the entries. */
struct graft_result {
	uint64_t added, replaced, present;
	uint64_t differing, forgotten; /* left out for want of `replace` */
};

/* Adds what the shelf has never had, and with `replace` also what differs from it or was forgotten. */
int graft_pile(struct scope *scope, const struct shelf *shelf, struct pile *pile, bool replace,
	       struct graft_result *result, struct error *err);
