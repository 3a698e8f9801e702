#include "node/tasks.h"

#include "util/text.h"

#include <sys/socket.h>
#include <sys/stat.h>

/* In work/: a `struct task` for each. */
#define TASKS_FILE "tasks"
#define STARTER_FILE "starter"
/* In work/: the inode of the namespace in which those ids hold. */
#define NAMESPACE_FILE "pid-namespace"

struct task {
	uint64_t pid, started;
};

/* When the process started, which tells it from a later one with its id; or 0 if it has ended. */
static uint64_t start_of(uint64_t pid)
{
	enum {
		STATE_FIELD = 3,
		START_FIELD = 22
	};
	cleanup(buffer_free) struct buffer text = { 0 };
	char path[64];

	text_format(path, sizeof path, "/proc/%llu/stat", (unsigned long long)pid);
	const char *at = fs_read_file(AT_FDCWD, path, 4096, &text) < 0 ? NULL : strrchr((char *)text.data, ')');

	if (!at || !at[1] || at[2] == 'Z')
		return 0;
	for (int field = STATE_FIELD; at && field <= START_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

static void remember(const struct rundir *run, const char *file, pid_t pid)
{
	const struct task task = { (uint64_t)pid, start_of((uint64_t)pid) };

	if (task.started)
		rundir_append(run, file, &task, sizeof task);
}

static bool any_lives(const struct rundir *run, const char *file)
{
	cleanup(buffer_free) struct buffer content = { 0 };

	if (fs_read_file(run->work.fd, file, 1 << 20, &content) < 0)
		return false;
	const struct task *tasks = (const struct task *)content.data;

	for (size_t i = 0; i < content.size / sizeof *tasks; i++)
		if (tasks[i].started && start_of(tasks[i].pid) == tasks[i].started)
			return true;
	return false;
}

void tasks_remember(const struct rundir *run, pid_t pid)
{
	remember(run, TASKS_FILE, pid);
}

bool tasks_live_on(const struct rundir *run)
{
	return any_lives(run, TASKS_FILE);
}

static uint64_t own_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) < 0 ? 0 : status.st_ino;
}

void tasks_remember_starter(const struct rundir *run, int control_fd)
{
	struct ucred peer;

	rundir_append(run, NAMESPACE_FILE, &(uint64_t){ own_namespace() }, sizeof(uint64_t));
	if (getsockopt(control_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0)
		remember(run, STARTER_FILE, peer.pid);
}

bool tasks_starter_lives(const struct rundir *run)
{
	return any_lives(run, STARTER_FILE);
}

bool tasks_are_out_of_sight(const struct rundir *run)
{
	uint64_t theirs;

	return fs_read_exactly(run->work.fd, NAMESPACE_FILE, &theirs, sizeof theirs) && theirs != own_namespace();
}
