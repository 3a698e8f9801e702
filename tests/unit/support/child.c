#include "child.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "unit.h"

struct race {
	void (*body)(void *context, unsigned number);
	void *context;
	int gate[2];
};

void child_begin(void)
{
	const int handled[] = { SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS };

	/* Otherwise cmocka would go on to the next test in this process too. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	for (size_t i = 0; i < COUNT_OF(handled); i++)
		signal(handled[i], SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

pid_t child_start(void (*body)(void *context, unsigned number), void *context, unsigned number)
{
	fflush(NULL);
	const pid_t pid = fork();

	assert_true(pid >= 0);
	if (!pid) {
		child_begin();
		body(context, number);
		_exit(0);
	}
	return pid;
}

void child_wait(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

static void wait_at_gate(void *context, unsigned number)
{
	const struct race *race = context;
	char byte;

	close(race->gate[1]);
	assert_int_equal(read(race->gate[0], &byte, 1), 0);
	race->body(race->context, number);
}

void child_run_together(void (*body)(void *context, unsigned number), void *context, unsigned count)
{
	struct race race = { .body = body, .context = context };
	pid_t pids[count];

	assert_int_equal(pipe(race.gate), 0);
	for (unsigned i = 0; i < count; i++)
		pids[i] = child_start(wait_at_gate, &race, i);
	close(race.gate[0]);
	close(race.gate[1]);
	/* All must have ended before a failure takes their directory away. */
	for (unsigned i = 0; i < count; i++)
		waitid(P_PID, (id_t)pids[i], &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	for (unsigned i = 0; i < count; i++)
		child_wait(pids[i]);
}

void *child_share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_true(memory != MAP_FAILED);
	return memory;
}
