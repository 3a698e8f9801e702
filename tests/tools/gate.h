/* A gate holds a test program until the test creates a file. */
#pragma once
#include <err.h>
#include <stdio.h>
#include <unistd.h>

/* Adds our pid to GATE.waiting, so that the test knows how far we are, and waits for GATE. NULL is no gate. */
static inline void gate_wait(const char *gate)
{
	char path[4096];

	if (!gate)
		return;
	fflush(stdout);
	snprintf(path, sizeof(path), "%s.waiting", gate);
	FILE *waiting = fopen(path, "ae");
	if (!waiting || fprintf(waiting, "%d\n", getpid()) < 0 || fclose(waiting))
		err(2, "%s", path);
	while (access(gate, F_OK) < 0)
		usleep(20000);
}
