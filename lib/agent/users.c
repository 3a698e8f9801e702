#include "agent/users.h"

#include <poll.h>
#include <signal.h>

#include "agent/builds.h"
#include "miopen/lockfiles.h"
#include "protocol/environment.h"
#include "transfer/finish.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	MOST_TMPDIRS = 256,
	/* Longer than events wait to be read, and shorter than MIOpen takes to its first record. */
	NEWCOMER_MS = 100
};

bool users_has_ended(const struct user *user, bool thoroughly)
{
	struct process now;

	if (user->watch_fd >= 0 && !thoroughly)
		return poll(&(struct pollfd){ .fd = user->watch_fd, .events = POLLIN }, 1, 0) > 0;
	return proc_read_process(user->process.pid, &now) < 0 || !proc_is_same(&now, &user->process) ||
	       now.stack != user->process.stack;
}

static void end(struct user *user)
{
	user->ended = true;
	close_fd(&user->watch_fd);
	user->cache->review_at = 0;
}

void users_reap(struct agent *agent, bool thoroughly)
{
	list_for_each(user, agent->users) {
		if (!user->ended && users_has_ended(user, thoroughly))
			end(user);
	}
}

void users_forget(struct agent *agent, pid_t pid)
{
	list_for_each(user, agent->users)
		if (user->process.pid == pid)
			end(user);
}

void users_remember_tmpdir(struct agent *agent, const char *path)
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

void users_add(struct agent *agent, struct cache *cache, const struct process *process, const struct mapping *mapping,
	       struct bytes environment)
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
	user->found_at = clock_ms();
	user->caching_off = variables_is_on(variables_get(environment, "MIOPEN_DISABLE_CACHE"));
	user->redirected = find_redirected(agent, environment);
	variables_switches(environment, user->switches);
	users_remember_tmpdir(agent, lockfiles_temporary_dir(environment));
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
	builds_identify(agent, user);
}

void users_assume_library(struct agent *agent, struct cache *cache)
{
	users_add(agent, cache, &cache->root, NULL, (struct bytes){ 0 });
	/* It speaks for this one review. */
	if (agent->users && agent->users->cache == cache && agent->users->unseen) {
		agent->users->ended = true;
		close_fd(&agent->users->watch_fd);
	}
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

bool users_has_newcomer(const struct agent *agent, const struct cache *cache)
{
	list_for_each(user, agent->users)
		if (user->cache == cache && (user->fresh || clock_ms() < user->found_at + NEWCOMER_MS))
			return true;
	return false;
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
		if (user->cache == cache && !user->ended && !users_has_ended(user, true))
			kill(user->process.pid, SIGKILL);
}
