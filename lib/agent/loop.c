#include "agent/loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "agent/builds.h"
#include "agent/caches.h"
#include "agent/images.h"
#include "agent/prepare.h"
#include "agent/review.h"
#include "agent/saving.h"
#include "agent/serve.h"
#include "agent/slots.h"
#include "agent/workers.h"
#include "protocol/control.h"
#include "util/clock.h"
#include "util/text.h"

/* How often a process is looked at where the kernel cannot announce its end. */
enum {
	UNWATCHED_MS = 10
};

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
	struct waits waits = { .until = deadline };

	if (agent->phase == AGENT_SERVING)
		wait_for(&waits, agent->control_fd);
	if (workers_accepts(agent))
		wait_for(&waits, agent->socket_fd);
	wait_for(&waits, agent->signal_fd);
	wait_for(&waits, agent->inotify_fd);
	wait_for_child(&waits, &agent->listing);
	wait_for_child(&waits, &agent->library_reader);
	wait_for_child(&waits, &agent->collector);
	wait_for_child(&waits, &agent->saver);
	wait_until(&waits, saving_due(agent));
	array_for_each(client, &agent->clients) {
		wait_for(&waits, client->cache ? -1 : client->fd);
		wait_until(&waits, client->deadline);
	}
	list_for_each(image, agent->images)
		wait_for_child(&waits, &image->child);
	list_for_each(user, agent->users) {
		wait_for_child(&waits, &user->child);
		wait_for(&waits, user->watch_fd);
		if (!user->ended && user->watch_fd < 0)
			wait_until(&waits, clock_ms() + UNWATCHED_MS);
	}
	list_for_each(cache, agent->caches) {
		wait_until(&waits, cache->review_at);
		/* What it waits for may have been settled for another cache, after its own turn. */
		if (cache->reviewing || !caches_is_ready(cache))
			wait_until(&waits, clock_ms() + UNWATCHED_MS);
		list_for_each(slot, cache->slots)
			wait_for_child(&waits, &slot->fill);
	}
	poll(waits.items, waits.count, clock_timeout(waits.until));
	free(waits.items);
}

static void read_control(struct agent *agent)
{
	struct control_message message;
	char name[CACHE_NAME_SIZE];
	pid_t sender;

	while (agent->phase == AGENT_SERVING) {
		if (control_receive(agent->control_fd, 0, 0, &message, &sender) < 0) {
			agent->phase = errno == ETIMEDOUT ? AGENT_SERVING : AGENT_ABANDONED;
			return;
		}
		text_format(name, sizeof name, "%u", message.number);

		struct cache *cache = caches_find(agent, name);
		if (message.type == CONTROL_TASK && cache && proc_read_process(sender, &cache->root) == 0)
			rundir_append(&agent->run, RUNDIR_TASKS, &cache->root, sizeof cache->root);
		agent->clean_asked = message.type == CONTROL_CLEAN;
		if (message.type == CONTROL_FINISH || message.type == CONTROL_CLEAN)
			agent->phase = AGENT_FINISHING;
	}
}

static void read_signals(struct agent *agent)
{
	struct signalfd_siginfo info;
	bool lease_broke = false;

	while (read(agent->signal_fd, &info, sizeof info) == sizeof info) {
		lease_broke |= info.ssi_signo == SIGIO;
		if (info.ssi_signo == SIGTERM && agent->phase == AGENT_SERVING)
			agent->phase = AGENT_ABANDONED;
	}
	if (lease_broke)
		slots_find_wanted(agent);
}

void loop_turn(struct agent *agent, int64_t deadline)
{
	wait_for_anything(agent, deadline);
	read_control(agent);
	read_signals(agent);
	/* Events that are read before a user is seen alive are that user's; any others leave their cache `busy`. */
	caches_read_events(agent);
	users_reap(agent, false);
	caches_read_events(agent);

	prepare_advance(agent);
	builds_advance(agent);
	images_advance(agent);
	slots_advance(agent);
	serve_eagerly(agent);
	workers_advance(agent);
	review_due(agent);
	saving_advance(agent);
}
