/* Runs a program on a cache that saves nothing, passes its output on, and watches it. */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/commands.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/messages.h"
#include "cli/doctor/watch.h"
#include "util/clock.h"

enum {
	STREAMS = 2,
	MOST_PAUSE_MS = 200,
	/* A process that the program left behind may write for ever. */
	MOST_LAST_READS = 64
};

struct trial {
	struct pollfd from[STREAMS];
	int to[STREAMS];
	struct messages messages[STREAMS];
	struct watch watch;
};

__attribute__((noreturn)) static void be_program(const struct invocation *invocation, int pipes[STREAMS][2])
{
	static struct invocation run;
	struct error err;

	run = *invocation;
	run.command = &command_run;
	settings_set(&run.settings, KEY_MODE, "readonly", FROM_OPTION, NULL, &err);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(pipes[0][1], STDOUT_FILENO);
	dup2(pipes[1][1], STDERR_FILENO);
	_exit(command_run.main(&run));
}

static pid_t start(struct trial *trial, const struct invocation *invocation)
{
	int pipes[STREAMS][2] = { { -1, -1 }, { -1, -1 } };
	pid_t pid = -1;

	signal(SIGCHLD, SIG_DFL);
	if (pipe2(pipes[0], O_CLOEXEC) == 0 && pipe2(pipes[1], O_CLOEXEC) == 0 && !(pid = fork()))
		be_program(invocation, pipes);
	for (size_t i = 0; i < STREAMS; i++) {
		close_fd(&pipes[i][1]);
		trial->from[i] = (struct pollfd){ pipes[i][0], POLLIN, 0 };
	}
	return pid;
}

static void pass_on(int fd, const uint8_t *data, size_t size)
{
	for (ssize_t written = 0; size && written >= 0; data += written, size -= (size_t)written)
		if ((written = write(fd, data, size)) < 0)
			return;
}

/* Returns whether there was anything to read. */
static bool relay(struct trial *trial, int timeout)
{
	static uint8_t piece[64 << 10];

	if (poll(trial->from, STREAMS, timeout) <= 0)
		return false;
	for (size_t i = 0; i < STREAMS; i++) {
		const ssize_t got = trial->from[i].revents ? read(trial->from[i].fd, piece, sizeof piece) : -1;

		if (!got)
			close_fd(&trial->from[i].fd);
		if (got > 0) {
			pass_on(trial->to[i], piece, (size_t)got);
			messages_feed(&trial->messages[i], (struct bytes){ piece, (size_t)got });
		}
	}
	return true;
}

/* Looks often at first, for short programs, but never for more than a fifth of the time. */
static int follow(struct trial *trial, struct findings *findings)
{
	const int64_t started = clock_ms();
	int status = 0;

	for (int64_t next_look = 0; !waitpid(trial->watch.root, &status, WNOHANG);
	     relay(trial, clock_timeout(next_look))) {
		const int64_t now = clock_ms(), pause = 1 + (now - started) / 100;

		if (now < next_look)
			continue;
		watch_look(&trial->watch, findings);
		next_look = now + 5 * (clock_ms() - now) + (pause < MOST_PAUSE_MS ? pause : MOST_PAUSE_MS);
	}
	for (int reads = 0; reads < MOST_LAST_READS && relay(trial, 0);)
		reads++;
	return status;
}

static void tell_end(struct findings *findings, const char *program, int status)
{
	const char *remedy =
		"see its output above; to rule the cache out, try it under miopen-cache run --mode isolate";

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
		findings_add(findings, LEVEL_OK, "program", "%s was interrupted", program);
	else if (WIFSIGNALED(status))
		findings_remedy(findings_add(findings, LEVEL_FAULT, "program", "%s was ended by signal %d", program,
					     WTERMSIG(status)),
				"%s", remedy);
	else if (WEXITSTATUS(status))
		findings_remedy(findings_add(findings, LEVEL_FAULT, "program", "%s exited with status %d", program,
					     WEXITSTATUS(status)),
				"%s", remedy);
	else
		findings_add(findings, LEVEL_OK, "program", "%s exited with status 0", program);
}

void check_program(struct findings *findings, const struct invocation *invocation, bool aside)
{
	static struct trial trial;

	trial = (struct trial){ .to = { aside ? STDERR_FILENO : STDOUT_FILENO, STDERR_FILENO } };
	trial.watch.root = start(&trial, invocation);
	if (trial.watch.root < 0) {
		findings_remedy(findings_add(findings, LEVEL_FAULT, "program", "cannot start %s: %s",
					     *invocation->operands, strerror(errno)),
				"check your limits on processes and open files");
	} else {
		/* Ctrl-C ends a long program, and the findings still come. */
		const sighandler_t on_interrupt = signal(SIGINT, SIG_IGN);
		const int status = follow(&trial, findings);

		signal(SIGINT, on_interrupt);
		watch_finish(&trial.watch, findings, (int64_t)invocation->settings.deadline * 1000);
		tell_end(findings, *invocation->operands, status);
	}
	for (size_t i = 0; i < STREAMS; i++) {
		messages_explain(&trial.messages[i], findings);
		close_fd(&trial.from[i].fd);
	}
}
