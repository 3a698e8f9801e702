/* peak-memory COMMAND...: prints "peak NAME KILOBYTES" as each process below it ends. It traces them, because nobody
 * waits for the helpers, so their peaks reach no getrusage(). */
#define _GNU_SOURCE
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_peak(pid_t pid)
{
	char path[32], line[256], name[32] = "";

	snprintf(path, sizeof path, "/proc/%d/status", pid);
	FILE *status = fopen(path, "r");
	if (!status)
		err(2, "%s", path);
	while (fgets(line, sizeof line, status))
		if (sscanf(line, "Name: %31s", name) != 1 && !strncmp(line, "VmHWM:", strlen("VmHWM:")))
			printf("peak %s %s", name, line + strlen("VmHWM:"));
	fclose(status);
}

int main(int argc, char **argv)
{
	const long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
	int status, outcome = 1;

	if (argc < 2)
		errx(2, "usage: peak-memory COMMAND...");

	const pid_t first = fork();
	if (!first) {
		raise(SIGSTOP);
		execvp(argv[1], argv + 1);
		err(2, "%s", argv[1]);
	}
	if (first < 0 || waitpid(first, &status, WUNTRACED) < 0 || ptrace(PTRACE_SEIZE, first, 0L, options) < 0)
		err(2, "cannot trace %s", argv[1]);
	kill(first, SIGCONT);
	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
		const int event = status >> 16;

		if (event == PTRACE_EVENT_EXIT)
			print_peak(pid);
		if (WIFSTOPPED(status))
			ptrace(PTRACE_CONT, pid, 0L, event ? 0L : (long)WSTOPSIG(status));
		else if (pid == first)
			outcome = status != 0;
	}
	return outcome;
}
