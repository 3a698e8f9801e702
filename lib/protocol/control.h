/* protocol/control.h: the messages between a step's agent and whoever started it. Needs libc alone. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Where the helper finds its two sockets. */
enum {
	CONTROL_FD = 3,
	MOUNTS_FD = 4
};

/* How long after the `deadline` an answer may still take. */
enum {
	CONTROL_GRACE_MS = 1500
};

enum control_type {
	/* To the agent. */
	CONTROL_TASK = 1, /* the sender is the task `number` */
	CONTROL_FINISH,	  /* all tasks have ended; answered by CONTROL_REPORT */
	CONTROL_CLEAN,	  /* answered by CONTROL_DONE */
	/* From the agent. Its first message is one of the next two. */
	CONTROL_READY,	/* `text` is an offer, as in environment.h */
	CONTROL_FAILED, /* `text` says why there are no caches */
	CONTROL_REPORT, /* `text` holds lines for the user; `number` is 1 if a cache was used */
	CONTROL_DONE,
};

struct control_message {
	uint32_t type, number;
	char text[32 << 10];
};

/* `pair[1]` is the agent's end. */
int control_open(int pair[2]);

/* Never blocks and raises no signal. `text` may be NULL. */
int control_send(int fd, enum control_type type, uint32_t number, const char *text);

/* Waits until `deadline`, a time of clock_ms(). Fails with ETIMEDOUT, or EPIPE if the other end is gone. With MSG_PEEK
 * in `flags`, every task can read the same message. `sender` may be NULL. */
int control_receive(int fd, int flags, int64_t deadline, struct control_message *message, pid_t *sender);

/* Receives until a message of that type comes. */
int control_await(int fd, enum control_type type, int64_t deadline, struct control_message *message);

/* Says each line of a report. */
void control_say_report(struct control_message *report);

/* What to say when no task used its cache, when the agent does not report, and when there are no caches. */
void control_say_unused(const char *host);
void control_say_silent(const char *host);
void control_say_failed(const char *host, const char *why, bool strict);

/* A descriptor that is sent stays in the socket, so that any number of processes can peek at it. */
int control_send_fd(int socket_fd, int fd);
int control_peek_fd(int socket_fd);
