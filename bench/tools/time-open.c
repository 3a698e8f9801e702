/* time-open FILE...: opens its task's cache files, as a program with the stand-in libMIOpen, and prints when it began,
 * when the last open() returned, and how many bytes the files then had. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "now.h"

int main(int argc, char **argv)
{
	const char *cache = getenv("MIOPEN_CUSTOM_CACHE_DIR");
	long long bytes = 0;
	struct stat status;

	if (!cache || chdir(cache) < 0)
		errx(2, "MIOPEN_CUSTOM_CACHE_DIR names no directory");

	const double start = now_ms();
	for (int i = 1; i < argc; i++) {
		const int fd = open(argv[i], strstr(argv[i], ".txt") ? O_RDONLY : O_RDWR);

		if (fd < 0 || fstat(fd, &status) < 0)
			err(1, "%s", argv[i]);
		bytes += status.st_size;
	}
	printf("start=%.3f end=%.3f bytes=%lld\n", start, now_ms(), bytes);
	return 0;
}
