/* Prints all that a preloaded library could have left behind in a process, at its start and after a dlopen. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_status(void)
{
	static const char *const wanted[] = { "Threads:", "SigBlk:", "SigIgn:", "SigCgt:", "Umask:" };
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	while (fgets(line, sizeof line, status))
		for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
			if (strncmp(line, wanted[i], strlen(wanted[i])) == 0)
				fputs(line, stdout);
	fclose(status);
}

static void print_descriptors(void)
{
	DIR *descriptors = opendir("/proc/self/fd");

	for (const struct dirent *entry; (entry = readdir(descriptors));)
		printf("descriptor %s\n", entry->d_name);
	closedir(descriptors);
}

static void print_executable_stack(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[4096];

	while (fgets(line, sizeof line, maps))
		if (strstr(line, "[stack]"))
			printf("stack %.4s\n", strchr(line, ' ') + 1);
	fclose(maps);
}

int main(void)
{
	const int first_errno = errno;
	const char *heap_start = sbrk(0), *first_block = malloc(24);
	const char *error = dlerror();

	printf("errno %d, first block at %td, dlerror %s\n", first_errno, first_block - heap_start, error ?: "none");
	errno = EDOM;
	const void *library = dlopen("libm.so.6", RTLD_NOW);

	printf("dlopen %s, errno %d\n", library ? "worked" : dlerror(), errno);
	printf("children %d\n", waitpid(-1, NULL, WNOHANG | __WALL));
	print_status();
	print_descriptors();
	print_executable_stack();
	return 0;
}
