/* agent/caches.h: the directories that tasks get, and what inotify says happens in them. */
#pragma once
#include "agent/state.h"

int caches_open(struct agent *agent, struct error *err);

/* Makes a cache's directory, without placeholders. */
struct cache *caches_add(struct agent *agent, const char *name, struct error *err);
struct cache *caches_find(const struct agent *agent, const char *name);

/* Adds the missing placeholders. `before_use` says that no program has been given the cache yet. */
void caches_place(struct agent *agent, struct cache *cache, bool before_use);

/* False while files are being filled for want of leases. */
bool caches_is_ready(const struct cache *cache);

/* Whether the directory that the cache has open is no longer the one at its path. */
bool caches_is_replaced(const struct agent *agent, const struct cache *cache);

/* Opens whatever is at the path now, and marks the files in it as touched. */
void caches_reopen(struct agent *agent, struct cache *cache);

/* Reads inotify's events, marks what they touch, and sets the time of each cache's next review. */
void caches_read_events(struct agent *agent);

/* Has the caches reviewed in which an opener waits. */
void caches_wake_waiting(struct agent *agent);

void caches_review_by(struct cache *cache, int64_t time);

/* At the step's end: has all reviewed that may have changed. */
void caches_review_at_end(struct agent *agent);

/* Gives up every lease. */
void caches_release_all(struct agent *agent);

/* Whether the whole run directory has been removed. What MIOpen makes in its place is not watched. */
bool caches_are_gone(const struct agent *agent);
