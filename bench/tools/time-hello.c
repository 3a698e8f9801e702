/* time-hello SHAPES: asks for its cache, as a program with the stand-in libMIOpen does first, and prints when it began
 * and when it had the answer. Then it prints how many of three kernels are there, and the size of its find file. */
#define _GNU_SOURCE
#include <err.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../tests/tools/number.h"
#include "../../tests/tools/standin/internal.h"
#include "now.h"

static bool has_kernel(sqlite3 *db, int shape)
{
	return db && kerndb_load(db, shape) == LOOKUP_OURS;
}

int main(int argc, char **argv)
{
	struct stat records = { 0 };
	int kernels = 0;

	if (argc != 2)
		errx(2, "usage: time-hello SHAPES");

	const double start = now_ms();
	path_of_kernels();
	const double end = now_ms();

	/* The check is dear, and must not keep the step's other tasks from their answers. */
	usleep(200000);
	sqlite3 *own = kerndb_open(), *shared = kerndb_open_system();
	for (int half = 0; half <= 2; half++) {
		const int shape = (number(argv[1]) - 1) * half / 2;

		kernels += has_kernel(shared, shape) || has_kernel(own, shape);
	}
	stat(path_of_records("ufdb.txt"), &records);
	printf("start=%.3f end=%.3f kernels=%d bytes=%lld\n", start, end, kernels, (long long)records.st_size);
	return 0;
}
