#include "transfer/pids.h"

#include "util/fs.h"

/* The number after `label` in a file of /proc, or 0. */
static uint64_t read_number(const char *path, const char *label)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	const char *at =
		fs_read_file(AT_FDCWD, path, 1 << 20, &content) < 0 ? NULL : strstr((char *)content.data, label);

	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

uint64_t pids_count_forks(void)
{
	return read_number("/proc/stat", "\nprocesses ");
}

pid_t pids_oldest_of_younger(uint64_t forks)
{
	const pid_t own = getpid();

	if (!forks || read_number("/proc/sys/kernel/ns_last_pid", "") < (uint64_t)own)
		return 0;
	/* A whole round takes a fork for each id that is free. */
	return pids_count_forks() - forks < read_number("/proc/sys/kernel/pid_max", "") / 4 ? own : 0;
}
