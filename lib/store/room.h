/* store/room.h: keeps a store within `max_store`. A saver reads the last size, adds its segment, and only now and then
 * measures the store and evicts: the more often the nearer the cap is, and one saver at a time while the others go on.
 *
 * One who adds S bytes, where R were left at the last measurement, measures with a chance of 16 S / R, and so does one
 * who finds the measurement an hour old. So a crowd can pass the cap for a while. An eviction leaves the kernels seven
 * eighths of their room. If it fails or is killed, the next saver repeats it first, and adds nothing if that fails too.
 *
 * A saver evicts only from its own name and from "default": other names are kept on purpose. A store that remembers no
 * cap, and is already past the default, takes its own size and a quarter as its cap.
 */
#pragma once
#include "store/layout.h"
#include "store/segment.h"
#include "util/settings.h"

struct room_terms {
	uint64_t max_store; /* UINT64_MAX for no cap */
	bool is_set;	    /* else it is the built-in default, and gives way to what the store remembers */
	bool in_a_step;	    /* so a long eviction goes on in a process that nobody waits for */
	uint64_t job;	    /* for the counts */
};

/* A segment that is to be added. */
struct room_request {
	struct store *store;
	const struct shelf *shelf;
	const struct segment_name *segment;
	uint64_t size;
	bool only_tombstones;
	struct room_terms terms;

	enum {
		ROOM_ENOUGH,
		ROOM_SIZE_OUTDATED,
		ROOM_IN_DOUBT
	} outlook; /* room_admit() leaves it for room_keep() */
};

struct room_terms room_terms_of(const struct settings *settings);
struct room_terms room_terms_of_step(const struct settings *settings, uint64_t job);

/* Refuses with EFBIG a segment for which no eviction can make room. Tombstones and perf records are always let in. */
int room_admit(struct room_request *request, struct error *err);

/* For once the segment has its name. A failure loses nothing, and the next saver's room_admit() meets it. */
void room_keep(const struct room_request *request);

/* The cap that is in force under those terms. Sets `*remembered`, unless NULL, if it is the store's own. */
uint64_t room_cap(const struct store *store, struct room_terms terms, bool *remembered);

/* Measures a store from which something was removed, so that savers find the room at once. Evicts nothing. */
int room_measure_again(struct store *store, struct error *err);
