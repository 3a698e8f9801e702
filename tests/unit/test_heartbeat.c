/* A store process is killed for silence, never for its age. */
#include <signal.h>
#include <sys/wait.h>

#include "support/storekit.h"
#include "util/heartbeat.h"

static void a_process_that_keeps_saving_outlives_its_patience_and_a_silent_one_does_not(void **state)
{
	struct kit *kit = *state;
	int ends[2], status;
	char word;

	assert_int_equal(pipe(ends), 0);
	const pid_t pid = fork();
	if (!pid) {
		heartbeat_start(2, NULL);
		for (const int64_t end = clock_ms() + 2500; clock_ms() < end; clock_sleep(50))
			kit_publish(kit, kit_range(kit, 0, 1));
		if (write(ends[1], "", 1) == 1)
			clock_sleep(60000);
		_exit(0);
	}
	close(ends[1]);
	assert_int_equal(read(ends[0], &word, 1), 1);
	close(ends[0]);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_kit(a_process_that_keeps_saving_outlives_its_patience_and_a_silent_one_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
