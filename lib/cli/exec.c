/* miopen-cache exec: asks the step's agent for a worker's own cache. agent/workers.h has the protocol. */
#include <sys/socket.h>
#include <sys/un.h>

#include "cli/commands.h"
#include "node/rundir.h"
#include "protocol/environment.h"
#include "util/text.h"

/* An agent that has to fill the cache first may wait for the store this long, and then some. */
enum {
	ANSWER_SECONDS = 25
};

static int ask_agent(const struct dir *run, char cache[PATH_MAX], struct error *err)
{
	cleanup_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const struct timeval patience = { .tv_sec = ANSWER_SECONDS };
	const char *present = getenv(DB_VARIABLE);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char worker[32] = "-", line[PATH_MAX + 128];
	uint64_t rank, peers;

	if (text_to_number(getenv("LOCAL_RANK"), &rank))
		text_format(worker, sizeof worker, "rank%llu", (unsigned long long)rank);
	if (!text_to_number(getenv("LOCAL_WORLD_SIZE"), &peers))
		peers = 1;
	text_format(line, sizeof line, "cache %s %llu %.*s\n", worker, (unsigned long long)peers, PATH_MAX,
		    present ? present : "");
	text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" RUNDIR_SOCKET, run->fd);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
	    send(fd, line, strlen(line), MSG_NOSIGNAL) < 0)
		return error_errno(err, errno, "cannot reach the step's agent");

	const ssize_t size = recv(fd, line, sizeof line - 1, MSG_WAITALL);
	if (size <= 0)
		return error_set(err, EIO, "the step's agent did not answer");
	line[size] = '\0';
	line[strcspn(line, "\n")] = '\0';
	if (!text_starts_with(line, "ok "))
		return error_set(err, EIO, "the step's agent answered: %s", line);
	text_copy(cache, PATH_MAX, line + strlen("ok "));
	return 0;
}

/* It is cold and nothing is saved from it, but it is the worker's own. */
static bool make_lone_cache(const struct dir *run, char cache[PATH_MAX])
{
	return text_format(cache, PATH_MAX, "%s/" CACHES_DIR "/lone-%.16s", run->path, fs_random_name().text) &&
	       mkdir(cache, 0700) == 0;
}

static void redirect(const char *run_path)
{
	cleanup_dir struct dir run = DIR_CLOSED;
	char cache[PATH_MAX];
	struct error err;

	if (dir_open(&run, run_path, &err) == 0 && ask_agent(&run, cache, &err) == 0) {
		environment_redirect(&environment_of_process, cache);
	} else if (run.fd >= 0 && faccessat(run.fd, RUNDIR_STRICT, F_OK, 0) < 0 && make_lone_cache(&run, cache)) {
		text_say("%s; this worker runs cold", err.text);
		environment_redirect(&environment_of_process, cache);
	} else {
		text_say("%s; this worker shares its task's cache", err.text);
	}
}

static int exec_main(const struct invocation *invocation)
{
	const char *run = getenv(RUN_VARIABLE);

	if (!invocation->operand_count)
		return cli_usage_error(&command_exec, "name the program to run, after --");
	if (run && *run)
		redirect(run);
	else
		text_say("exec is outside a step with --miopen-cache and outside miopen-cache run, so it changes "
			 "nothing");
	cli_exec(invocation->operands);
}

const struct command command_exec = {
	.name = "exec",
	.summary = "inside a running step, give one worker a cache of its own",
	.operands = "-- PROGRAM [ARGUMENT]...",
	.description = "Runs the program on the cache of the worker that LOCAL_RANK names, or else on a new one.\n"
		       "The cache is warmed and saved like the task's, with the step's settings.\n",
	.examples = "  torchrun --nproc_per_node=8 --no_python miopen-cache exec -- python train.py\n"
		    "  miopen-cache run -- sh -c 'miopen-cache exec -- ./a & miopen-cache exec -- ./b; wait'\n",
	.runs_program = true,
	.main = exec_main,
};
