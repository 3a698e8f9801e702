/* agent/judge.h: decides whose work a change to a cache file is, and so whether it may ever be published. */
#pragma once
#include "agent/users.h"

#define NOTHING_STORED "the store has nothing for this MIOpen build and GPU yet"

/* Notes for the report that this process has used its cache, and what that means. */
void judge_user(struct agent *agent, const struct user *user);

/* Vouches for the file as it is now, or taints it. `verdict` covers all who may have written since the last time. */
void judge_slot(struct agent *agent, struct slot *slot, struct verdict verdict);

/* Taints every file of the cache that is not leased, and says why. */
void judge_spoil_cache(struct agent *agent, struct cache *cache, struct verdict verdict);

/* Whether these users may share the file. */
bool judge_is_sound(const struct slot *slot, struct verdict verdict);

/* Whether its build is known to be another than the one that `sysdb` was made for. */
bool judge_is_foreign_to_sysdb(const struct agent *agent, const struct user *user);

/* Says why they may not. */
void judge_explain(struct agent *agent, struct verdict verdict);
