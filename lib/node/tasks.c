#include "node/tasks.h"

#include "util/text.h"

/* In work/: a `struct task` for each. */
#define TASKS_FILE "tasks"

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

void tasks_remember(const struct rundir *run, pid_t pid)
{
	const struct task task = { (uint64_t)pid, start_of((uint64_t)pid) };

	if (task.started)
		rundir_append(run, TASKS_FILE, &task, sizeof task);
}

bool tasks_live_on(const struct rundir *run)
{
	cleanup(buffer_free) struct buffer content = { 0 };

	if (fs_read_file(run->work.fd, TASKS_FILE, 1 << 20, &content) < 0)
		return false;
	const struct task *tasks = (const struct task *)content.data;

	for (size_t i = 0; i < content.size / sizeof *tasks; i++)
		if (tasks[i].started && start_of(tasks[i].pid) == tasks[i].started)
			return true;
	return false;
}
