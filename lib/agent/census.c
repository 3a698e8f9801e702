#include "agent/census.h"

#include "agent/caches.h"
#include "agent/users.h"
#include "miopen/lockfiles.h"
#include "protocol/environment.h"
#include "transfer/pids.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	DEEPEST_ANCESTRY = 128,
	MOST_EXECS = 4,
	MOST_OPENERS = 64
};

static bool is_user(const struct agent *agent, const struct cache *cache, const struct process *process)
{
	list_for_each(user, agent->users)
		if (!user->ended && user->cache == cache && proc_is_same(&user->process, process))
			return true;
	return false;
}

/* The cache of the nearest task or worker that the process is, or descends from. */
static struct cache *cache_by_ancestry(const struct agent *agent, const struct processes *all,
				       const struct process *process)
{
	struct process ancestor = *process;

	for (int depth = 0; depth < DEEPEST_ANCESTRY && ancestor.pid > 1; depth++) {
		list_for_each(cache, agent->caches)
			if (proc_is_same(&cache->root, &ancestor))
				return cache;

		/* The line may pass through another user's process, such as a container's setuid starter. */
		const struct process *parent = proc_find(all, ancestor.parent);
		if (parent)
			ancestor = *parent;
		else if (proc_read_process(ancestor.parent, &ancestor) < 0)
			break;
	}
	return NULL;
}

static bool names_cache(const char *value, const struct cache *cache)
{
	return value && text_is_below(value, cache->dir.path);
}

static bool is_worker_of(const struct cache *worker, const struct cache *task)
{
	return text_starts_with(worker->name, task->name) && worker->name[strlen(task->name)] == '.';
}

/* A program may change its variables unseen, so its ancestry decides, unless they name another cache of ours. A worker
 * that called the Python function still shows its task's paths, and so do its forks until they exec. */
static bool belongs_to(const struct agent *agent, const struct cache *cache, const struct process *process,
		       const struct cache *by_ancestry, struct bytes environment)
{
	const char *db = variables_get(environment, DB_VARIABLE),
		   *kernels = variables_get(environment, KERNELS_VARIABLE);
	const char *run = variables_get(environment, RUN_VARIABLE);
	const bool outdated = by_ancestry && by_ancestry->root.stack == process->stack;

	if (outdated && is_worker_of(by_ancestry, cache))
		return false;
	if (names_cache(db, cache) || names_cache(kernels, cache))
		return true;
	if (by_ancestry != cache || (run && strcmp(run, agent->run.top.path) != 0))
		return false;
	list_for_each(other, agent->caches)
		if (names_cache(db, other) && !(outdated && is_worker_of(cache, other)))
			return false;
	return true;
}

/* Both must be of one program. A child of MIOpen's maps the library until its exec, and only then shows the variables
 * that its parent had set for itself. `environment` has been read since `process` was. */
static int find_library_and_environment(struct process *process, struct mapping *mapping, struct buffer *environment)
{
	for (int execs = 0; execs < MOST_EXECS; execs++) {
		const int found = proc_find_library(process->pid, mapping);
		struct process now;

		if (found <= 0 || proc_read_process(process->pid, &now) < 0 || now.stack == process->stack)
			return found;
		*process = now;
		proc_read_environment(process->pid, environment);
	}
	return 0;
}

static void inspect(struct agent *agent, const struct processes *all, const struct process *process)
{
	cleanup(buffer_free) struct buffer environment = { 0 };
	struct mapping mapping;

	list_for_each(user, agent->users)
		if (!user->ended && proc_is_same(&user->process, process))
			return;
	proc_read_environment(process->pid, &environment);

	const struct cache *by_ancestry = cache_by_ancestry(agent, all, process);
	list_for_each(cache, agent->caches) {
		if (!cache->reviewing || !belongs_to(agent, cache, process, by_ancestry, buffer_bytes(&environment)))
			continue;

		struct process seen = *process, now;
		const int found = find_library_and_environment(&seen, &mapping, &environment);
		cache->opaque |= found < 0 && proc_read_process(process->pid, &now) == 0;
		if (cache->opaque)
			users_remember_tmpdir(agent, lockfiles_temporary_dir(buffer_bytes(&environment)));
		if (found > 0)
			users_add(agent, cache, &seen, &mapping, buffer_bytes(&environment));
	}
}

bool census_has_candidate(const struct agent *agent, const struct cache *cache)
{
	struct processes all = { 0 };
	bool named = false;

	proc_list(&all, pids_oldest_of_younger(agent->forks_at_start));
	for (size_t i = all.count; i-- && !named;) {
		cleanup(buffer_free) struct buffer environment = { 0 };

		proc_read_environment(all.items[i].pid, &environment);
		named = names_cache(variables_get(buffer_bytes(&environment), DB_VARIABLE), cache);
	}
	free(all.items);
	return named;
}

void census_take(struct agent *agent)
{
	const int64_t start = clock_ms();
	struct processes all = { 0 };

	users_reap(agent, true);
	/* This review forgets those that have ended, so it must know of their last files. */
	caches_read_events(agent);
	list_for_each(cache, agent->caches) {
		if (!cache->reviewing)
			continue;
		cache->was_opaque = cache->opaque;
		cache->opaque = false;
	}
	/* The tasks were started after the agent. */
	proc_list(&all, pids_oldest_of_younger(agent->forks_at_start));
	/* The newest come first, as a program that is about to end is most likely among them. */
	for (size_t i = all.count; i--;)
		if (all.items[i].pid != getpid() && all.items[i].parent != getpid())
			inspect(agent, &all, &all.items[i]);
	free(all.items);
	agent->scanned_at = clock_ms();
	agent->scan_ms = agent->scanned_at - start;
}

bool census_of_openers(struct agent *agent, const struct slot *slot)
{
	pid_t pids[MOST_OPENERS];
	const size_t count = proc_lease_waiters(slot->fd, pids, MOST_OPENERS);
	bool any = false;

	for (size_t i = 0; i < count; i++) {
		cleanup(buffer_free) struct buffer environment = { 0 };
		struct process process;
		struct mapping mapping;
		const int found = proc_find_library(pids[i], &mapping);

		if (!found || proc_read_process(pids[i], &process) < 0)
			continue;
		any = true;
		proc_read_environment(pids[i], &environment);
		if (!is_user(agent, slot->cache, &process))
			users_add(agent, slot->cache, &process, found > 0 ? &mapping : NULL,
				  buffer_bytes(&environment));
	}
	return any;
}
