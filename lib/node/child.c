#include "node/child.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <xxhash.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/heartbeat.h"
#include "util/process.h"
#include "util/text.h"

enum {
	/* One that gets no answer for this long is killed. */
	LAST_CHANCE_SECONDS = 600,
	/* One that has had an answer this lately is slow, and keeps no other from the store. */
	LIVELY_MS = 1000,
	/* One that was killed in the middle of a request may need this long on a store that is only slow. */
	DYING_MS = 5000,
	DYING_PAUSE_MS = 20
};

enum outcome {
	UNFINISHED,
	SUCCEEDED,
	FAILED
};

struct child_memory {
	volatile enum outcome outcome;
	volatile int64_t last_heartbeat;
	struct error err;
	max_align_t result[];
};

/*
 * A child that is left behind is known by an abstract socket, which its parent binds and it alone keeps open. So the
 * socket needs no file, shows in every job's mount namespace, and ends with the process.
 */
static socklen_t hang_address(uint64_t storage_hash, struct sockaddr_un *address)
{
	char host[65] = "";

	gethostname(host, sizeof host - 1);
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	text_format(address->sun_path + 1, sizeof address->sun_path - 1, "miopen-cache/%u/%016" PRIx64 "/%s", getuid(),
		    storage_hash, host);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1));
}

static int hang_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool another_hangs(uint64_t storage_hash)
{
	cleanup_close int fd = hang_socket();
	struct sockaddr_un address;
	const socklen_t length = hang_address(storage_hash, &address);
	struct ucred owner;
	socklen_t size = sizeof owner;

	/* Anyone can bind the name, so only the user's own socket counts. */
	return connect(fd, (struct sockaddr *)&address, length) == 0 &&
	       getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &size) == 0 && owner.uid == getuid();
}

/* The last child that was killed and did not end. */
static struct {
	uint64_t storage_hash;
	int64_t until;
} dying;

void child_await_killed(int64_t deadline)
{
	while (clock_ms() < dying.until && clock_ms() < deadline && another_hangs(dying.storage_hash))
		clock_sleep(DYING_PAUSE_MS);
}

static void leave_behind(struct child *child)
{
	struct sockaddr_un address;
	const socklen_t length = hang_address(child->storage_hash, &address);
	const int64_t last = child->memory->last_heartbeat;
	const bool hangs = !last || clock_ms() - last > LIVELY_MS;

	if (hangs && child->hang_fd >= 0 && bind(child->hang_fd, (struct sockaddr *)&address, length) == 0)
		listen(child->hang_fd, SOMAXCONN);
	close_fd(&child->hang_fd);
	close_fd(&child->done_fd);
}

__attribute__((noreturn)) static void be_child(const struct child *child, const struct child_work *work, int done_fd,
					       pid_t parent)
{
	const struct rundir *run = work->rundir ? work->rundir : &RUNDIR_CLOSED;
	const int always[] = { done_fd, child->hang_fd, RUNDIR_FDS(run) };
	int *keep = calloc(COUNT_OF(always) + work->keep_count, sizeof *keep);

	if (!keep || (work->ends_with_parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)))
		_exit(1);
	memcpy(keep, always, sizeof always);
	for (size_t i = 0; i < work->keep_count; i++)
		keep[COUNT_OF(always) + i] = work->keep[i];
	process_close_others(keep, COUNT_OF(always) + work->keep_count);
	free(keep);
	process_silence();
	process_reset_signals();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	prctl(PR_SET_NAME, work->storage ? "miopen-store" : "miopen-work");
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	if (work->storage)
		heartbeat_start(LAST_CHANCE_SECONDS, &child->memory->last_heartbeat);

	const int result = work->run(work->argument, child->memory->result, &child->memory->err);
	__sync_synchronize();
	child->memory->outcome = result < 0 ? FAILED : SUCCEEDED;
	/* Closing is quicker than exiting. */
	close(done_fd);
	_exit(0);
}

static int spawn(struct child *child, const struct child_work *work, struct error *err)
{
	const pid_t parent = getpid();
	int pipe_fds[2];

	if (work->storage) {
		text_copy(child->storage, sizeof child->storage, work->storage);
		child->storage_hash = XXH64(work->storage, strlen(work->storage), 0);
		if (another_hangs(child->storage_hash))
			return error_set(err, ETIMEDOUT, "%s has not answered an earlier request from this node",
					 child->storage);
		child->hang_fd = hang_socket();
	}
	if (pipe2(pipe_fds, O_CLOEXEC) < 0)
		return error_errno(err, errno, "cannot start a process");

	const pid_t pid = fork();
	if (!pid)
		be_child(child, work, pipe_fds[1], parent);
	close_fd(&pipe_fds[1]);
	if (pid < 0) {
		close_fd(&pipe_fds[0]);
		return error_errno(err, errno, "cannot start a process");
	}
	child->pid = pid;
	child->done_fd = pipe_fds[0];
	return 0;
}

void child_start(struct child *child, const struct child_work *work)
{
	*child = (struct child){ .done_fd = -1, .hang_fd = -1, .started = clock_us(), .deadline = work->deadline };
	child->memory_size = sizeof *child->memory + work->result_size;
	child->memory = mmap(NULL, child->memory_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	/* With not even a page to be had, ending is the best that an agent can do: its step runs on, cold. */
	if (child->memory == MAP_FAILED)
		_exit(1);
	/* Their ends are awaited on pipes. */
	signal(SIGCHLD, SIG_IGN);
	if (spawn(child, work, &child->memory->err) < 0)
		child->memory->outcome = FAILED;
}

enum child_state child_check(struct child *child, struct error *err)
{
	const bool running = child->done_fd >= 0 && poll(&(struct pollfd){ .fd = child->done_fd }, 1, 0) <= 0;

	if (running && clock_ms() < child->deadline)
		return CHILD_RUNNING;
	if (running) {
		leave_behind(child);
		return error_set(err, ETIMEDOUT, "%s did not answer in time",
				 *child->storage ? child->storage : "a process");
	}
	close_fd(&child->done_fd);
	if (child->memory->outcome == UNFINISHED)
		return error_set(err, ECHILD, "a process of the helper was killed or crashed");
	*err = child->memory->err;
	return child->memory->outcome == SUCCEEDED ? CHILD_SUCCEEDED : CHILD_FAILED;
}

int child_wait(struct child *child, struct error *err)
{
	enum child_state state;

	while ((state = child_check(child, err)) == CHILD_RUNNING)
		poll(&(struct pollfd){ .fd = child->done_fd }, 1, clock_timeout(child->deadline));
	return state == CHILD_SUCCEEDED ? 0 : -1;
}

static bool waits_for_processor(pid_t pid)
{
	char path[32], status[128] = "";

	text_format(path, sizeof path, "/proc/%d/stat", pid);
	cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return read(fd, status, sizeof status - 1) > 0 && strstr(status, ") R ");
}

void child_cancel(struct child *child, int64_t deadline)
{
	struct error err;

	/* While it holds its end of the pipe, the id is still its own. */
	if (!child_is_busy(child) || child_check(child, &err) != CHILD_RUNNING)
		return;
	kill(child->pid, SIGKILL);
	/* On a busy node its end takes longer, which must not pass for a store that hangs. */
	while (waits_for_processor(child->pid) && poll(&(struct pollfd){ .fd = child->done_fd }, 1, 10) == 0)
		;
	child->deadline = deadline;
	if (child_wait(child, &err) < 0 && err.code == ETIMEDOUT && *child->storage) {
		dying.storage_hash = child->storage_hash;
		dying.until = clock_ms() + DYING_MS;
	}
}

void *child_result(const struct child *child)
{
	return child->memory->result;
}

void child_release(struct child *child)
{
	if (!child->memory)
		return;
	if (child->done_fd >= 0 && child->memory->outcome == UNFINISHED)
		leave_behind(child);
	close_fd(&child->done_fd);
	close_fd(&child->hang_fd);
	munmap(child->memory, child->memory_size);
	child->memory = NULL;
}
