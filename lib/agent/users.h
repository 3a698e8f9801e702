/* agent/users.h: finds the processes that use each cache, and which MIOpen build each has. */
#pragma once
#include "agent/state.h"

/* What the users of one cache have in common. */
struct verdict {
	enum {
		USERS_NONE,
		USERS_PENDING,
		USERS_ONE_BUILD,
		USERS_TWO_BUILDS,
		USERS_UNKNOWN
	} kind;
	const struct user *user; /* one of them; with USERS_UNKNOWN, the unknown one */
	bool switches_differ;
};

/* Looks through /proc for new users of the caches that are `reviewing`. */
void users_scan(struct agent *agent);

/* Asks the kernel who waits for the slot's lease, and adds those that have, or may have, libMIOpen. Returns whether
 * there is one. */
bool users_find_openers(struct agent *agent, const struct slot *slot);

/* Adds a user that stands for the key `library`, for a cache whose processes cannot be looked at. */
void users_assume_library(struct agent *agent, struct cache *cache);

/* Marks those that have ended, and has their caches reviewed. */
void users_reap(struct agent *agent);

/* For a process that moves to another cache: the next scan finds it anew. */
void users_forget(struct agent *agent, pid_t pid);

/* Takes the results of the children that identify builds. */
void users_advance(struct agent *agent);

/* With `with_ended`, those that ended since the last review count too. */
struct verdict users_verdict(const struct agent *agent, const struct cache *cache, bool with_ended);

/* Whether some process was started with the cache's path, and so may yet load libMIOpen and use it. */
bool users_may_come(const struct agent *agent, const struct cache *cache);

/* After a review: forgets the cache's ended users. */
void users_settle(struct agent *agent, const struct cache *cache);

void users_kill(struct agent *agent, const struct cache *cache);

/* Starts reading what the key `library` names, if need be. False until the outcome is known. */
bool users_library_is_read(struct agent *agent);
