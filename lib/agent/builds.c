#include "agent/builds.h"

#include "agent/users.h"
#include "util/clock.h"

enum {
	/* A store that has used up the step's patience must not keep us from learning the build, which saving needs. */
	LEAST_PATIENCE_MS = 1000,
	/* The usual millisecond is not charged, or a step that starts many programs would use its patience up. */
	FREE_MS = 100
};

static int64_t deadline_of(const struct agent *agent)
{
	return clock_ms() + (agent->patience_ms > LEAST_PATIENCE_MS ? agent->patience_ms : LEAST_PATIENCE_MS);
}

static void charge(struct agent *agent, const struct child *child)
{
	const int64_t taken_us = clock_us() - child->started;

	agent->report.phase_us[PHASE_IDENTIFY] += taken_us;
	if (taken_us / 1000 > FREE_MS)
		agent->patience_ms -= taken_us / 1000;
}

static bool maps_same_file(const struct user *a, const struct user *b)
{
	return !a->unseen && !b->unseen && a->mapping.inode == b->mapping.inode &&
	       a->mapping.major == b->mapping.major && a->mapping.minor == b->mapping.minor &&
	       !strcmp(a->mapping.path, b->mapping.path);
}

void builds_identify(struct agent *agent, struct user *user)
{
	struct identify_request request;

	/* Only while another process keeps it mapped is it the same file: a container's next image may get the same
	 * device and inode. */
	list_for_each(other, agent->users) {
		if (other == user || !maps_same_file(user, other) || users_has_ended(other, false))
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
					  deadline_of(agent), user->mapping.path, false });
	identify_close(&request);
}

bool builds_library_is_read(struct agent *agent)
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
									  NULL, 0, deadline_of(agent), path, false });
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
	charge(agent, &agent->library_reader);
	child_release(&agent->library_reader);
	/* Those that wait for it may have had their part of this turn, and nothing else would start another. */
	list_for_each(cache, agent->caches)
		cache->review_at = 0;
}

static void advance_identification(struct agent *agent, struct user *user)
{
	struct error err = { 0 };
	const int outcome = child_check(&user->child, &err);

	if (outcome > 0)
		return;
	charge(agent, &user->child);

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
	if (user->state != USER_PENDING || !user->unseen || !builds_library_is_read(agent))
		return;
	user->state = agent->library_state == LIBRARY_KNOWN ? USER_KNOWN : USER_UNKNOWN;
	user->build = agent->library;
	if (user->state == USER_UNKNOWN)
		error_set(&user->why_unknown, ENOENT, "%s; %s", user->why_unknown.text, agent->library_error.text);
}

void builds_advance(struct agent *agent)
{
	advance_library(agent);
	list_for_each(user, agent->users)
		if (child_is_busy(&user->child))
			advance_identification(agent, user);
	list_for_each(user, agent->users)
		consult_library(agent, user);
}
