#include "agent/catch_up.h"

#include "transfer/follow.h"
#include "transfer/sources.h"
#include "util/clock.h"

enum {
	/* Sharing holds no program up for a second. What comes later is delivered. */
	LONGEST_WAIT_MS = 900
};

static bool has_other_process(const struct agent *agent, const struct client *client)
{
	list_for_each(other, agent->clients)
		if (other != client && other->fetch == client->fetch && other->stage <= STAGE_RUNNING &&
		    !other->profile.circumstances.without_shim && !process_has_ended(&agent->run, other->name))
			return true;
	return false;
}

static void start(struct agent *agent, struct fetch *fetch)
{
	const struct catch_up_request request = { .step = agent->step,
						  .run = &agent->run,
						  .interest = fetch->interest };

	fetch->caught_up_at = clock_ms();
	child_start(&fetch->catch_up, &(struct child_work){ .run = follower_catch_up,
							    .argument = &request,
							    .rundir = &agent->run,
							    .deadline = CLOCK_NEVER,
							    .storage = sources_storage(agent->step, false).text,
							    .ends_with_parent = true });
}

void catch_up_for(struct agent *agent, const struct client *client)
{
	struct fetch *fetch = client->fetch;

	if (!fetch || !step_follows(agent->step))
		return;
	/* One look serves a program of each task, so that the load does not grow with the tasks. */
	if (names_contain(&fetch->served_tasks, client->profile.task) && fetch->is_whole &&
	    !child_is_busy(&fetch->catch_up) && !has_other_process(agent, client) &&
	    clock_ms() >= fetch->caught_up_at + pace_catch_up_pause(&agent->pace)) {
		names_free(&fetch->served_tasks);
		start(agent, fetch);
	}
	names_add_once(&fetch->served_tasks, client->profile.task);
}

int64_t catch_up_deadline(const struct fetch *fetch)
{
	return fetch && child_is_busy(&fetch->catch_up) ? fetch->caught_up_at + LONGEST_WAIT_MS : 0;
}

/* A failure goes untold: the program has all that the node has, and following goes on. */
void catch_up_advance(struct agent *agent)
{
	struct error err;

	list_for_each(fetch, agent->fetches)
		if (child_is_busy(&fetch->catch_up) && child_check(&fetch->catch_up, &err) != CHILD_RUNNING)
			child_release(&fetch->catch_up);
}
