/*
 * threads COUNT: threads with the smallest stack start programs by vfork, fork and posix_spawn, with COUNT more
 * variables, while another thread keeps the locks of the loader and the allocator busy. Prints how many succeeded.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define ROUNDS 4
#define STACK_SIZE 16384

static char *const words[] = { "/bin/true", NULL };
static atomic_int succeeded, finished;

static void reap(pid_t child)
{
	int status;

	succeeded += waitpid(child, &status, 0) == child && status == 0;
}

static void *start_programs(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		pid_t child = vfork();

		if (child == 0) {
			execve(words[0], words, environ);
			_exit(127);
		}
		reap(child);
		if ((child = fork()) == 0) {
			execvp("true", words);
			_exit(127);
		}
		reap(child);
		if (posix_spawn(&child, words[0], NULL, NULL, words, environ) == 0)
			reap(child);
	}
	finished++;
	return unused;
}

/* A vforked child shares our memory, so what it maps before its exec would stay with us. */
static int count_mapped_pages(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	int pages;

	if (!file || fscanf(file, "%d", &pages) != 1)
		err(2, "statm");
	fclose(file);
	return pages;
}

static void run_threads(void)
{
	pthread_t threads[THREADS];
	pthread_attr_t small;

	finished = 0;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], &small, start_programs, NULL))
			errx(2, "cannot start a thread");
	while (finished < THREADS)
		dlclose(dlopen("libm.so.6", RTLD_NOW));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	char name[32];

	for (int i = 0; argc > 1 && i < atoi(argv[1]); i++) {
		snprintf(name, sizeof name, "V%d", i);
		setenv(name, "", 1);
	}
	if (getenv("START_SET"))
		putenv(getenv("START_SET"));
	run_threads();
	const int pages = count_mapped_pages();

	run_threads();
	printf("%d succeeded, %s\n", succeeded, count_mapped_pages() < pages + 32 ? "no growth" : "memory grew");
	return 0;
}
