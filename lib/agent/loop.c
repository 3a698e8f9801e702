#include "agent/loop.h"

#include "agent/calls.h"
#include "agent/catch_up.h"
#include "agent/clients.h"
#include "agent/fetches.h"
#include "agent/rounds.h"
#include "agent/sharing.h"
#include "node/tasks.h"
#include "protocol/control.h"
#include "util/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

struct waits {
	struct pollfd *items;
	size_t count, capacity;
	int64_t until;
};

static void wait_until(struct waits *waits, int64_t time)
{
	if (time < waits->until)
		waits->until = time;
}

static void wait_for(struct waits *waits, int fd)
{
	struct pollfd *added = fd >= 0 ? array_add(waits) : NULL;

	if (added)
		*added = (struct pollfd){ .fd = fd, .events = POLLIN };
}

static void wait_for_child(struct waits *waits, const struct child *child)
{
	if (!child_is_busy(child))
		return;
	wait_for(waits, child->done_fd);
	wait_until(waits, child->done_fd < 0 ? 0 : child->deadline);
}

static void wait_for_anything(const struct agent *agent, int64_t deadline)
{
	const bool serves = agent->phase == AGENT_SERVING;
	struct waits waits = { .until = deadline };

	wait_for(&waits, serves ? agent->control_fd : -1);
	wait_for(&waits, calls_are_accepted(agent) ? agent->socket_fd : -1);
	wait_for(&waits, agent->signal_fd);
	/* One event is as good as thousands. */
	wait_for(&waits, serves && !agent->workload.has_news ? agent->watch_fd : -1);
	wait_for_child(&waits, &agent->round);
	wait_for_child(&waits, &agent->saver);
	wait_for_child(&waits, &agent->courier);
	wait_until(&waits, rounds_due(agent));
	wait_until(&waits, sharing_due(agent));
	list_for_each(call, agent->calls) {
		wait_for_child(&waits, &call->child);
		if (!child_is_busy(&call->child)) {
			wait_for(&waits, call->fd);
			wait_until(&waits, call->deadline);
		}
	}
	list_for_each(fetch, agent->fetches) {
		wait_for_child(&waits, &fetch->child);
		wait_for_child(&waits, &fetch->catch_up);
		wait_until(&waits, fetches_retry_due(agent, fetch));
		if (child_is_busy(&fetch->child) && !fetch->is_overdue)
			wait_until(&waits, fetch->deadline);
	}
	list_for_each(client, agent->clients) {
		wait_for_child(&waits, &client->child);
		if (client->stage == STAGE_FETCHING && catch_up_deadline(client->fetch))
			wait_until(&waits, catch_up_deadline(client->fetch));
		wait_until(&waits, client->stage == STAGE_FETCHING ? client->deadline
				   : client->stage == STAGE_GONE   ? 0
								   : CLOCK_NEVER);
	}
	poll(waits.items, waits.count, clock_timeout(waits.until));
	free(waits.items);
}

static void read_control(struct agent *agent)
{
	struct control_message message;
	pid_t sender;

	while (agent->phase == AGENT_SERVING) {
		if (control_receive(agent->control_fd, 0, 0, &message, &sender) < 0) {
			agent->phase = errno == ETIMEDOUT ? AGENT_SERVING : AGENT_ABANDONED;
			return;
		}
		if (message.type == CONTROL_TASK)
			tasks_remember(&agent->run, sender);
		agent->clean_asked = message.type == CONTROL_CLEAN;
		if (message.type == CONTROL_FINISH || message.type == CONTROL_CLEAN)
			agent->phase = AGENT_FINISHING;
	}
}

static void read_signals(struct agent *agent)
{
	struct signalfd_siginfo info;

	while (read(agent->signal_fd, &info, sizeof info) == sizeof info)
		if (agent->phase == AGENT_SERVING)
			agent->phase = AGENT_ABANDONED;
}

void loop_turn(struct agent *agent, int64_t deadline)
{
	wait_for_anything(agent, deadline);
	read_control(agent);
	read_signals(agent);
	calls_advance(agent);
	fetches_advance(agent);
	catch_up_advance(agent);
	clients_advance(agent);
	rounds_advance(agent);
	sharing_advance(agent);
}
