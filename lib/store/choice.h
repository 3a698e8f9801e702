/* store/choice.h: of a key's entries under different switches, picks the one that serves a reader best. */
#pragma once

#include "store/entry.h"

struct view_item {
	struct bytes key, switches; /* the reader's, if there is one; else the entry's */
	/* NULL if no live entry serves the reader. A tombstone hides only what seeds have under its own switches. */
	const struct entry *served;
	uint64_t generation; /* of this key and these switches in the store itself, tombstones included; 0 if none */
	bool fits;	     /* `served` is among the newest entries that fit the limit */
};

typedef int choice_visitor(void *context, const struct view_item *item, struct error *err);

struct choice {
	const char *switches;
	choice_visitor *give;
	void *context;

	/* The live entries that serve other readers only, and the switches of the last. */
	uint64_t unsuited;
	struct buffer unsuited_switches;

	struct buffer key, best_bytes;
	struct entry best;
	unsigned rank;
	uint64_t generation;
};

/* Without `switches`, and for a kind that has none, each entry is an item. */
struct choice choice_for(enum file_kind kind, const char *switches, choice_visitor *give, void *context);

/* Entries come in the order of entry_compare().  */
int choice_add(struct choice *choice, const struct entry *entry, uint64_t generation, struct error *err);
int choice_end(struct choice *choice, struct error *err);

/* Also takes one that is all zeroes. */
void choice_free(struct choice *choice);
