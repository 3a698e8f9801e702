#include "protocol/control.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/text.h"

enum {
	HEADER_SIZE = offsetof(struct control_message, text)
};

union ancillary {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(struct ucred))];
};

int control_open(int pair[2])
{
	const int on = 1;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;
	setsockopt(pair[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
	return 0;
}

int control_send(int fd, enum control_type type, uint32_t number, const char *text)
{
	uint32_t header[] = { type, number };
	struct iovec parts[] = {
		{ header, sizeof header },
		{ (void *)text, text ? strnlen(text, sizeof(struct control_message) - HEADER_SIZE - 1) : 0 },
	};
	const struct msghdr packet = { .msg_iov = parts, .msg_iovlen = 2 };

	return sendmsg(fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int control_receive(int fd, int flags, int64_t deadline, struct control_message *message, pid_t *sender)
{
	union ancillary ancillary;
	struct iovec part = { message, sizeof *message - 1 };
	struct msghdr packet = { .msg_iov = &part, .msg_iovlen = 1 };
	ssize_t size;

	for (;;) {
		packet.msg_control = sender ? &ancillary : NULL;
		packet.msg_controllen = sender ? sizeof ancillary : 0;
		size = recvmsg(fd, &packet, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
		/* ECONNRESET comes once, ahead of what the other end sent before it left. */
		if (size >= 0 || (errno != EAGAIN && errno != EINTR && errno != ECONNRESET))
			break;
		if (!poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, clock_timeout(deadline))) {
			errno = ETIMEDOUT;
			return -1;
		}
	}
	if (size < HEADER_SIZE) {
		errno = EPIPE;
		return -1;
	}
	message->text[size - HEADER_SIZE] = '\0';
	if (sender) {
		const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
		struct ucred credentials = { 0 };

		if (header && header->cmsg_type == SCM_CREDENTIALS)
			memcpy(&credentials, CMSG_DATA(header), sizeof credentials);
		*sender = credentials.pid;
	}
	return 0;
}

int control_await(int fd, enum control_type type, int64_t deadline, struct control_message *message)
{
	do {
		if (control_receive(fd, 0, deadline, message, NULL) < 0)
			return -1;
	} while (message->type != type);
	return 0;
}

void control_say_report(struct control_message *report)
{
	char *rest;

	for (char *line = strtok_r(report->text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		text_say("%s", line);
}

void control_say_unused(const char *host)
{
	text_say("%s: no program here used MIOpen, or none that the cache could reach", host);
}

void control_say_silent(const char *host)
{
	text_say("%s: the cache's agent did not report in time; new entries may wait for your next persist step", host);
}

void control_say_failed(const char *host, const char *why, bool strict)
{
	if (strict)
		text_say("%s: not started, as strict mode never runs cold: %s", host, why);
	else
		text_say("%s: %s; this step runs without the cache", host, why);
}

int control_send_fd(int socket_fd, int fd)
{
	union ancillary ancillary = { .header = { CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS } };
	char byte = 0;
	struct iovec part = { &byte, 1 };
	const struct msghdr packet = {
		.msg_iov = &part, .msg_iovlen = 1, .msg_control = &ancillary, .msg_controllen = CMSG_SPACE(sizeof fd)
	};

	memcpy(CMSG_DATA(&ancillary.header), &fd, sizeof fd);
	return sendmsg(socket_fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int control_peek_fd(int socket_fd)
{
	union ancillary ancillary;
	char byte;
	struct iovec part = { &byte, 1 };
	struct msghdr packet = {
		.msg_iov = &part, .msg_iovlen = 1, .msg_control = &ancillary, .msg_controllen = sizeof ancillary
	};
	int fd = -1;

	if (recvmsg(socket_fd, &packet, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0)
		return -1;
	const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
	if (header && header->cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(header), sizeof fd);
	return fd;
}
