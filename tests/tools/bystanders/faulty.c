/* Has one fault for each checking tool to find: a write beyond a block, a race, an overflow and a leak. */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

static volatile int shared = INT_MAX;

static void *count(void *unused)
{
	shared++;
	return unused;
}

int main(int argc, char **argv)
{
	volatile char *block = malloc(4);
	pthread_t thread;

	(void)argv;
	pthread_create(&thread, NULL, count, NULL);
	count(NULL);
	pthread_join(thread, NULL);
	block[3 + argc] = 1;
	return 0;
}
