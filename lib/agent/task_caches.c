#include "agent/task_caches.h"

#include "agent/clients.h"
#include "transfer/greet.h"
#include "transfer/theirs.h"
#include "util/clock.h"
#include "util/text.h"

#include <poll.h>

/* Beside the shim, records with no kernels are a script's copy. */
static bool has_tuning(const struct agent *agent, const char *name)
{
	cleanup_process struct process process = PROCESS_CLOSED;
	cleanup(names_free) struct names files = { 0 };
	char path[PATH_MAX];
	struct error err;

	text_format(path, sizeof path, CACHES_DIR "/%s", name);
	if (dir_open_at(&process.cache, &agent->run.top, path, &err) < 0)
		return false;
	process_list_files(&process, -1, &files);
	return process_has_new_tuning(&process, &files) &&
	       (!agent->step->settings.shim || theirs_has_kernels(process.cache.fd));
}

void task_caches_return(struct agent *agent, int64_t deadline)
{
	if (!*agent->step->own_records && !agent->step->by_default)
		return;
	cleanup(names_free) struct names names = dir_names_at(&agent->run.top, CACHES_DIR);

	array_for_each(name, &names) {
		struct client client = { .fd = -1 };
		struct error err;

		memset(client.fds, -1, sizeof client.fds);
		if (!has_tuning(agent, *name) ||
		    !text_format(client.name, sizeof client.name, TASK_CACHE_PREFIX "%s", *name) ||
		    (!clients_find(agent, client.name) &&
		     greet_for_task_cache(&agent->run, client.name, bytes_of(""), &err) < 0))
			continue;
		clients_start_return(agent, &client, &client.child);
		client.child.deadline = deadline;
		while (!clients_reap_return(agent, &client.child))
			poll(&(struct pollfd){ .fd = client.child.done_fd }, 1, clock_timeout(deadline));
	}
}
