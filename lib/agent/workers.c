#include "agent/workers.h"

#include <ctype.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/caches.h"
#include "agent/census.h"
#include "agent/serve.h"
#include "util/clock.h"
#include "util/text.h"

enum {
	MOST_CLIENTS = 256,
	MOST_CACHES = 4096,
	MOST_PEERS = 1024,
	LONGEST_NAME = 24,
	PATIENCE_MS = 10000
};

void workers_listen(struct agent *agent)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	/* The run directory's own path may be too long for a socket's address. */
	text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" RUNDIR_SOCKET, agent->run.top.fd);
	agent->socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (bind(agent->socket_fd, (struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(agent->socket_fd, MOST_CLIENTS) < 0)
		close_fd(&agent->socket_fd);
}

static bool is_name(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("-_", *at))
			return false;
	return strlen(name) <= LONGEST_NAME;
}

/* Nobody can ask for these again. What they learned is collected, as after any wipe. */
static void remove_finished(struct agent *agent)
{
	list_for_each(cache, agent->caches) {
		if (!cache->anonymous || proc_is_alive(&cache->root) || cache->reviewing ||
		    users_verdict(agent, cache, true).kind != USERS_NONE || census_has_candidate(agent, cache))
			continue;
		cache->anonymous = false;
		fs_remove_tree(agent->caches_dir.fd, cache->name);
	}
}

static struct cache *find_or_add(struct agent *agent, const char *worker, const char *present, struct error *err)
{
	const bool anonymous = !strcmp(worker, "-");
	const char *parent = "x";
	char suffix[CACHE_NAME_SIZE], name[CACHE_NAME_SIZE];
	unsigned count = 0;

	list_for_each(cache, agent->caches) {
		parent = text_is_below(present, cache->dir.path) ? cache->name : parent;
		count++;
	}
	if (anonymous)
		text_format(suffix, sizeof suffix, ".new%u", count);
	else
		text_format(suffix, sizeof suffix, ".%s", worker);
	if (!text_format(name, sizeof name, "%s%s", parent, text_ends_with(parent, suffix) ? "" : suffix) ||
	    count >= MOST_CACHES) {
		error_set(err, EMFILE, "the step has too many workers, or they are nested too deeply");
		return NULL;
	}

	struct cache *cache = caches_find(agent, name);
	if (cache)
		return cache;
	if (anonymous)
		remove_finished(agent);
	cache = caches_add(agent, name, err);
	if (cache) {
		cache->anonymous = anonymous;
		caches_place(agent, cache, true);
	}
	return cache;
}

static struct cache *take_request(struct agent *agent, struct client *client, struct error *err)
{
	char *rest;
	const char *verb = strtok_r(client->line, " \n", &rest), *worker = strtok_r(NULL, " \n", &rest);
	const char *count = strtok_r(NULL, " \n", &rest), *present = strtok_r(NULL, "\n", &rest);
	struct ucred peer;
	socklen_t size = sizeof peer;
	uint64_t peers;

	if (!verb || strcmp(verb, "cache") != 0 || !worker || !is_name(worker) || !text_to_number(count, &peers)) {
		error_set(err, EINVAL, "expected \"cache NAME COUNT PATH\", with up to %d letters or digits in NAME",
			  LONGEST_NAME);
		return NULL;
	}
	/* So that the first to be filled leave room for the others. */
	if (peers <= MOST_PEERS && peers * agent->step->tasks > agent->expected_caches)
		agent->expected_caches = (unsigned)peers * agent->step->tasks;

	struct cache *cache = find_or_add(agent, worker, present ? present : "", err);
	if (cache && getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
		proc_read_process(peer.pid, &cache->root);
		users_forget(agent, peer.pid);
		/* A task that has become a worker by an exec is no longer the root of its first cache. */
		list_for_each(other, agent->caches)
			if (other != cache && other->root.pid == peer.pid)
				other->root = (struct process){ 0 };
	}
	return cache;
}

static void answer(const struct client *client, const char *word, const char *text)
{
	char line[PATH_MAX + 16];

	text_format(line, sizeof line, "%s %s\n", word, text);
	send(client->fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Returns whether the client is done with. */
static bool serve(struct agent *agent, struct client *client)
{
	struct error err;

	if (!client->cache) {
		const ssize_t got =
			recv(client->fd, client->line + client->size, sizeof client->line - 1 - client->size, 0);

		if (got < 0 && errno == EAGAIN)
			return clock_ms() >= client->deadline;
		if (got <= 0)
			return true;
		client->size += (size_t)got;
		if (!memchr(client->line, '\n', client->size))
			return false;
		client->cache = take_request(agent, client, &err);
		if (!client->cache) {
			answer(client, "error", err.text);
			return true;
		}
		client->deadline = CLOCK_NEVER;
		serve_eagerly(agent);
	}
	if (!caches_is_ready(client->cache))
		return false;
	answer(client, "ok", client->cache->dir.path);
	return true;
}

void workers_advance(struct agent *agent)
{
	while (agent->socket_fd >= 0 && agent->clients.count < MOST_CLIENTS) {
		cleanup_close int fd = accept4(agent->socket_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		struct client *client = fd < 0 ? NULL : array_add(&agent->clients);

		/* Out of descriptors, the socket would stay readable for ever. */
		if (fd < 0 && (errno == EMFILE || errno == ENFILE))
			close_fd(&agent->socket_fd);
		if (!client)
			break;
		client->fd = take_fd(&fd);
		client->deadline = clock_ms() + PATIENCE_MS;
	}
	for (size_t i = agent->clients.count; i--;) {
		if (!serve(agent, &agent->clients.items[i]))
			continue;
		close(agent->clients.items[i].fd);
		agent->clients.items[i] = agent->clients.items[--agent->clients.count];
	}
}

bool workers_accepts(const struct agent *agent)
{
	return agent->socket_fd >= 0 && agent->clients.count < MOST_CLIENTS;
}
