#include "agent/users.h"

#include <poll.h>
#include <signal.h>

#include "miopen/lockfiles.h"
#include "step/environment.h"
#include "step/finish.h"
#include "step/pids.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	DEEPEST_ANCESTRY = 128,
	MOST_EXECS = 4,
	MOST_OPENERS = 64,
	MOST_TMPDIRS = 256
};

static bool is_same_process(const struct process *a, const struct process *b)
{
	return a->pid == b->pid && a->started == b->started;
}

/* An exec counts as an end. It shows only in /proc, so it is noticed only `thoroughly`. */
static bool has_ended(const struct user *user, bool thoroughly)
{
	struct process now;

	if (user->watch_fd >= 0 && !thoroughly)
		return poll(&(struct pollfd){ .fd = user->watch_fd, .events = POLLIN }, 1, 0) > 0;
	return proc_read_process(user->process.pid, &now) < 0 || !is_same_process(&now, &user->process) ||
	       now.stack != user->process.stack;
}

static void end(struct user *user)
{
	user->ended = true;
	close_fd(&user->watch_fd);
	user->cache->review_at = 0;
}

static void reap(struct agent *agent, bool thoroughly)
{
	list_for_each(user, agent->users) {
		if (!user->ended && has_ended(user, thoroughly))
			end(user);
	}
}

void users_forget(struct agent *agent, pid_t pid)
{
	list_for_each(user, agent->users)
		if (user->process.pid == pid)
			end(user);
}

void users_reap(struct agent *agent)
{
	reap(agent, false);
}

static bool maps_same_file(const struct user *a, const struct user *b)
{
	return !a->unseen && !b->unseen && a->mapping.inode == b->mapping.inode &&
	       a->mapping.major == b->mapping.major && a->mapping.minor == b->mapping.minor &&
	       !strcmp(a->mapping.path, b->mapping.path);
}

static void start_identifying(struct agent *agent, struct user *user)
{
	struct identify_request request;

	/* Only while another process keeps it mapped is it the same file: a container's next image may get the same
	 * device and inode. */
	list_for_each(other, agent->users) {
		if (other == user || !maps_same_file(user, other) || has_ended(other, false))
			continue;
		if (other->state == USER_KNOWN) {
			user->state = USER_KNOWN;
			user->build = other->build;
		}
		if (other->state == USER_KNOWN || child_is_busy(&other->child))
			return;
	}
	identify_open(&request, user->process.pid, &user->mapping);

	const int keep[] = { request.root_fd, request.namespace_fd };
	child_start(&user->child,
		    &(struct child_work){ identify_mapping, &request, sizeof(struct build), keep, COUNT_OF(keep),
					  step_deadline(agent->step), user->mapping.path, false });
	identify_close(&request);
}

static void remember_tmpdir(struct agent *agent, const char *path)
{
	if (agent->tmpdirs.count < MOST_TMPDIRS && !names_contain(&agent->tmpdirs, path) &&
	    names_add(&agent->tmpdirs, path) == 0)
		finish_remember_tmpdir(&agent->run, path);
}

static const char *find_redirected(const struct agent *agent, struct bytes environment)
{
	const char *db = variables_get(environment, DB_VARIABLE),
		   *kernels = variables_get(environment, KERNELS_VARIABLE);
	const bool db_is_ours = db && text_is_below(db, agent->run.top.path),
		   kernels_are_ours = kernels && text_is_below(kernels, agent->run.top.path);

	if (db_is_ours == kernels_are_ours)
		return NULL;
	return db_is_ours ? KERNELS_VARIABLE : DB_VARIABLE;
}

/* `mapping` is NULL for a process that may not be looked at. */
static void add_user(struct agent *agent, struct cache *cache, const struct process *process,
		     const struct mapping *mapping, struct bytes environment)
{
	struct user *user = calloc(1, sizeof *user);

	if (!user)
		return;
	user->next = agent->users;
	agent->users = user;
	user->cache = cache;
	user->process = *process;
	user->watch_fd = proc_watch(process->pid);
	user->fresh = true;
	user->caching_off = variables_is_on(variables_get(environment, "MIOPEN_DISABLE_CACHE"));
	user->redirected = find_redirected(agent, environment);
	variables_switches(environment, user->switches);
	remember_tmpdir(agent, lockfiles_temporary_dir(environment));
	if (!mapping) {
		user->unseen = true;
		error_set(&user->why_unknown, EACCES,
			  "the program's memory map may not be read, as under sg or newgrp");
		return;
	}
	user->mapping = *mapping;
	if (mapping->several) {
		user->state = USER_UNKNOWN;
		error_set(&user->why_unknown, EINVAL, "the program has loaded two different libMIOpen");
		return;
	}
	start_identifying(agent, user);
}

static bool is_user(const struct agent *agent, const struct cache *cache, const struct process *process)
{
	list_for_each(user, agent->users)
		if (!user->ended && user->cache == cache && is_same_process(&user->process, process))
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
			if (is_same_process(&cache->root, &ancestor))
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
		if (!user->ended && is_same_process(&user->process, process))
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
			remember_tmpdir(agent, lockfiles_temporary_dir(buffer_bytes(&environment)));
		if (found > 0)
			add_user(agent, cache, &seen, &mapping, buffer_bytes(&environment));
	}
}

bool users_may_come(const struct agent *agent, const struct cache *cache)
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

void users_scan(struct agent *agent)
{
	const int64_t start = clock_ms();
	struct processes all = { 0 };

	reap(agent, true);
	list_for_each(cache, agent->caches)
		cache->opaque &= !cache->reviewing;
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

bool users_find_openers(struct agent *agent, const struct slot *slot)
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
			add_user(agent, slot->cache, &process, found > 0 ? &mapping : NULL, buffer_bytes(&environment));
	}
	return any;
}

void users_assume_library(struct agent *agent, struct cache *cache)
{
	add_user(agent, cache, &cache->root, NULL, (struct bytes){ 0 });
	/* It speaks for this one review. */
	if (agent->users && agent->users->cache == cache && agent->users->unseen) {
		agent->users->ended = true;
		close_fd(&agent->users->watch_fd);
	}
}

bool users_library_is_read(struct agent *agent)
{
	const struct step *step = agent->step;
	char path[PATH_MAX];

	if (agent->library_state != LIBRARY_UNREAD)
		return agent->library_state != LIBRARY_READING;
	agent->library_state = LIBRARY_UNKNOWN;
	if (!*step->settings.library) {
		error_set(&agent->library_error, ENOENT, "name it with library=PATH");
	} else if (template_expand(step->settings.library, &step->context, path, &agent->library_error) == 0) {
		agent->library_state = LIBRARY_READING;
		child_start(&agent->library_reader, &(struct child_work){ identify_path, path, sizeof(struct build),
									  NULL, 0, step_deadline(step), path, false });
	}
	return agent->library_state != LIBRARY_READING;
}

static void advance_library(struct agent *agent)
{
	const int outcome =
		child_is_busy(&agent->library_reader) ? child_check(&agent->library_reader, &agent->library_error) : 1;

	if (outcome > 0)
		return;
	agent->library = *(struct build *)child_result(&agent->library_reader);
	agent->library_state = outcome ? LIBRARY_UNKNOWN : LIBRARY_KNOWN;
	child_release(&agent->library_reader);
}

static void advance_identification(struct agent *agent, struct user *user)
{
	struct error err = { 0 };
	const int outcome = child_check(&user->child, &err);

	if (outcome > 0)
		return;
	agent->report.phase_us[PHASE_IDENTIFY] += clock_us() - user->child.started;

	const struct build build = *(struct build *)child_result(&user->child);
	const struct user asked = *user;
	child_release(&user->child);
	list_for_each(other, agent->users) {
		if (other->state != USER_PENDING || child_is_busy(&other->child) || !maps_same_file(other, &asked))
			continue;
		other->state = outcome ? USER_PENDING : USER_KNOWN;
		other->unseen = outcome != 0;
		other->build = build;
		other->why_unknown = err;
	}
}

/* The key `library` stands in for a build that cannot be seen, and is the only one that `sysdb` may serve. */
static void consult_library(struct agent *agent, struct user *user)
{
	if (user->state != USER_PENDING || !user->unseen || !users_library_is_read(agent))
		return;
	user->state = agent->library_state == LIBRARY_KNOWN ? USER_KNOWN : USER_UNKNOWN;
	user->build = agent->library;
	if (user->state == USER_UNKNOWN)
		error_set(&user->why_unknown, ENOENT, "%s; %s", user->why_unknown.text, agent->library_error.text);
}

void users_advance(struct agent *agent)
{
	advance_library(agent);
	list_for_each(user, agent->users)
		if (child_is_busy(&user->child))
			advance_identification(agent, user);
	list_for_each(user, agent->users)
		consult_library(agent, user);
}

struct verdict users_verdict(const struct agent *agent, const struct cache *cache, bool with_ended)
{
	struct verdict verdict = { USERS_NONE, NULL, false };

	list_for_each(user, agent->users) {
		if (user->cache != cache || (user->ended && !with_ended))
			continue;
		if (user->state == USER_PENDING)
			return (struct verdict){ USERS_PENDING, user, false };
		if (user->state == USER_UNKNOWN || verdict.kind == USERS_NONE)
			verdict = (struct verdict){ user->state == USER_KNOWN ? USERS_ONE_BUILD : USERS_UNKNOWN, user,
						    false };
		else if (verdict.kind == USERS_ONE_BUILD && strcmp(user->build.id, verdict.user->build.id) != 0)
			verdict.kind = USERS_TWO_BUILDS;
		verdict.switches_differ |= strcmp(user->switches, verdict.user->switches) != 0;
	}
	return verdict;
}

void users_settle(struct agent *agent, const struct cache *cache)
{
	for (struct user **link = &agent->users, *user; (user = *link);) {
		user->fresh &= user->cache != cache;
		if (user->cache == cache && user->ended && !child_is_busy(&user->child)) {
			*link = user->next;
			free(user);
		} else {
			link = &user->next;
		}
	}
}

void users_kill(struct agent *agent, const struct cache *cache)
{
	list_for_each(user, agent->users)
		if (user->cache == cache && !user->ended && !has_ended(user, true))
			kill(user->process.pid, SIGKILL);
}
