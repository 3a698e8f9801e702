/* agent/slots.h: the mechanics of one cache file: its placeholder, its lease, its ledger and its fill. */
#pragma once
#include "agent/state.h"

/* NULL for a path that is no cache file. Makes the slot, absent, if it is new. */
struct slot *slots_get(struct cache *cache, const char *file);

/* Makes and leases a placeholder, unless the file exists. */
void slots_place(struct agent *agent, struct slot *slot);

/* Takes in a file that somebody else has made. False if there is none. */
bool slots_adopt(struct slot *slot);

/* Follows MIOpen's rewrite of a text file to the new inode. */
void slots_follow(struct slot *slot);

/* Whether the slot's name still leads to the file that it has open. */
bool slots_is_in_place(const struct slot *slot);

/* The file has lost its name. What it holds is still collected; the path gets a new slot. */
void slots_lose(struct agent *agent, struct slot *slot);

/* Frees the lost slots that have nothing left to collect. */
void slots_sweep(struct agent *agent, struct cache *cache);

/* Takes the lease. False if someone has the file open. */
bool slots_arm(struct agent *agent, struct slot *slot);

/* Lets the openers in. */
void slots_release(struct slot *slot);

/* After a lease's signal: marks the slots that somebody waits for. */
void slots_find_wanted(struct agent *agent);

struct stamp slots_stamp(const struct slot *slot);

/* Gives the file to a build. `image` is what it holds so far, or NULL. */
void slots_hold(struct agent *agent, struct slot *slot, const struct build *build, const char *switches,
		const struct image *image);

/* Whether its holder is that build, and for find records those switches. */
bool slots_is_held_by(const struct slot *slot, const struct user *user);

/* Takes the file from its holder: nothing more is published from it. */
void slots_disown(struct agent *agent, struct slot *slot, enum taint taint);

/* Ends the holding of a file that has been collected. Its next fill, in any cache, will have what was learned. */
void slots_retire(struct agent *agent, struct slot *slot);

/* Accepts the file as it is now as its holder's work. */
void slots_vouch(struct agent *agent, struct slot *slot, struct stamp stamp);

/* Whether it may hold something that should be, and has not been, collected. */
bool slots_is_dirty(const struct agent *agent, const struct slot *slot);

/* Replaces the content with `image`, or with nothing, and then releases the file to `build`; with no build, to nobody
 * in particular. */
void slots_fill(struct agent *agent, struct slot *slot, const struct build *build, const char *switches,
		struct image *image);

/* Takes the results of the children that fill. */
void slots_advance(struct agent *agent);
