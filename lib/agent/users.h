/* agent/users.h: the processes with libMIOpen that belong to each cache, and what they have in common. */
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

/* `mapping` is NULL for a process that may not be looked at. */
void users_add(struct agent *agent, struct cache *cache, const struct process *process, const struct mapping *mapping,
	       struct bytes environment);

/* For the removal of MIOpen's lock files. */
void users_remember_tmpdir(struct agent *agent, const char *path);

/* Adds a user that stands for the key `library`, for a cache whose processes cannot be looked at. */
void users_assume_library(struct agent *agent, struct cache *cache);

/* Marks those that have ended, and has their caches reviewed. */
void users_reap(struct agent *agent, bool thoroughly);

/* An exec counts as an end. It shows only in /proc, so it is noticed only `thoroughly`. */
bool users_has_ended(const struct user *user, bool thoroughly);

/* For a process that moves to another cache: the next scan finds it anew. */
void users_forget(struct agent *agent, pid_t pid);

/* With `with_ended`, those that ended since the last review count too. */
struct verdict users_verdict(const struct agent *agent, const struct cache *cache, bool with_ended);

/* Whether one has only just been found. What happened just before its start may show only now. */
bool users_has_newcomer(const struct agent *agent, const struct cache *cache);

/* After a review: forgets the cache's ended users. */
void users_settle(struct agent *agent, const struct cache *cache);

void users_kill(struct agent *agent, const struct cache *cache);
