#include "agent/calls.h"

#include "agent/answer.h"
#include "agent/clients.h"
#include "transfer/greet.h"
#include "util/clock.h"
#include "util/text.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum {
	MOST_CALLS = 256,
	PATIENCE_MS = 10000
};

struct message {
	struct request request;
	char words[HELLO_WORDS_SIZE];
	size_t words_size;
	int fds[HELLO_FDS];
};

int calls_listen(struct agent *agent, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	/* The run directory's own path may be too long for a socket's address. */
	text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_FILE, agent->run.top.fd);
	agent->socket_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (bind(agent->socket_fd, (struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(agent->socket_fd, 4096) < 0)
		return error_at(err, errno, "cannot create", &agent->run.top, SOCKET_FILE);
	return 0;
}

bool calls_are_accepted(const struct agent *agent)
{
	unsigned count = 0;

	list_for_each(call, agent->calls)
		count++;
	return agent->socket_fd >= 0 && count < MOST_CALLS;
}

int calls_make_task_cache(const struct agent *agent, const char *name, struct error *err)
{
	cleanup_dir struct dir caches = DIR_CLOSED;

	if (dir_make_at(&caches, &agent->run.top, CACHES_DIR, err) < 0)
		return -1;
	if (mkdirat(caches.fd, name, 0700) < 0 && errno != EEXIST)
		return error_at(err, errno, "cannot create", &caches, name);
	return 0;
}

static void message_close(struct message *message)
{
	for (size_t i = 0; i < HELLO_FDS; i++)
		close_fd(&message->fds[i]);
}

/* Fails with EAGAIN while none has come, and with EBADMSG for one that is malformed. */
static int receive(int fd, struct message *message)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(HELLO_FDS * sizeof(int))];
	} passed;
	struct msghdr packet = { .msg_iov = &(struct iovec){ message, offsetof(struct message, words_size) },
				 .msg_iovlen = 1,
				 .msg_control = &passed,
				 .msg_controllen = sizeof passed };
	const ssize_t size = recvmsg(fd, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header = size < 0 ? NULL : CMSG_FIRSTHDR(&packet);
	const size_t count =
		header && header->cmsg_type == SCM_RIGHTS ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
	const bool is_whole =
		size >= (ssize_t)sizeof message->request && !(packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC));
	uint32_t slots = is_whole ? message->request.fds & ((1u << HELLO_FDS) - 1) : 0;
	const bool is_sound = is_whole && count == (size_t)__builtin_popcount(slots) &&
			      memchr(message->request.name, '\0', REQUEST_NAME_SIZE) &&
			      process_is_name(message->request.name);

	for (size_t i = 0; i < count; i++, slots &= slots - 1) {
		int passed_fd;

		memcpy(&passed_fd, CMSG_DATA(header) + i * sizeof passed_fd, sizeof passed_fd);
		if (is_sound)
			message->fds[__builtin_ctz(slots)] = passed_fd;
		else
			close(passed_fd);
	}
	message->words_size = is_sound ? (size_t)size - sizeof message->request : 0;
	errno = size < 0 ? errno : EBADMSG;
	return is_sound ? 0 : -1;
}

static void take_cache_request(struct agent *agent, struct call *call, struct message *message)
{
	const struct bytes words = { (const uint8_t *)message->words, message->words_size };
	char name[REQUEST_NAME_SIZE];
	struct error err;

	if (!text_format(name, sizeof name, TASK_CACHE_PREFIX "%s", message->request.name) ||
	    calls_make_task_cache(agent, message->request.name, &err) < 0)
		return;
	if (!step_warms_task_caches(agent->step) || clients_find(agent, name))
		answer_send(&call->fd, ANSWER_CACHE);
	else if (greet_for_task_cache(&agent->run, name, words, &err) == 0)
		clients_add(agent, name, &call->fd, message->fds);
}

/* Returns whether the call is done with. */
static bool take_request(struct agent *agent, struct call *call)
{
	cleanup(message_close) struct message message;
	const char *name = message.request.name;

	memset(message.fds, -1, sizeof message.fds);
	if (receive(call->fd, &message) < 0)
		return errno != EAGAIN || clock_ms() >= call->deadline;
	struct client *client = clients_find(agent, name);

	if (message.request.kind == REQUEST_CACHE)
		take_cache_request(agent, call, &message);
	if (message.request.kind == REQUEST_HELLO && !client && !text_starts_with(name, TASK_CACHE_PREFIX))
		clients_add(agent, name, &call->fd, message.fds);
	if (message.request.kind == REQUEST_GOODBYE && client && client->stage == STAGE_RUNNING)
		clients_start_return(agent, client, &call->child);
	return !child_is_busy(&call->child);
}

static bool advance(struct agent *agent, struct call *call)
{
	if (!child_is_busy(&call->child))
		return take_request(agent, call);
	if (!clients_reap_return(agent, &call->child))
		return false;
	answer_send(&call->fd, 0);
	return true;
}

void calls_advance(struct agent *agent)
{
	while (calls_are_accepted(agent)) {
		cleanup_close int fd = accept4(agent->socket_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		struct call *call = fd < 0 ? NULL : malloc(sizeof *call);

		/* Out of descriptors, the socket would stay readable for ever. */
		if (fd < 0 && (errno == EMFILE || errno == ENFILE))
			close_fd(&agent->socket_fd);
		if (!call)
			break;
		*call = (struct call){ .next = agent->calls, .fd = take_fd(&fd), .deadline = clock_ms() + PATIENCE_MS };
		agent->calls = call;
	}
	for (struct call **link = &agent->calls, *call; (call = *link);) {
		if (!advance(agent, call)) {
			link = &call->next;
			continue;
		}
		*link = call->next;
		close_fd(&call->fd);
		free(call);
	}
}

void calls_stop(struct agent *agent)
{
	close_fd(&agent->socket_fd);
	list_for_each(call, agent->calls)
		call->deadline = 0;
}
