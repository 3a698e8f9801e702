/* transfer/greet.h: makes a profile of a hello: the process's build and context, its system directory, and the user's
 * own records. It touches the library and the user's directories, and can hang with them. */
#pragma once

#include "transfer/process.h"

struct greet_request {
	const struct step *step;
	const struct rundir *run;
	const char *process;
	const int *fds; /* for each of `enum hello_fd` */
};

struct greet_result {
	struct profile profile;
	struct notes notes;
	struct note cold; /* why nothing can be given to it, if so */
};

/* A child's work: from a `struct greet_request` to a `struct greet_result`. */
int greet_process(const void *request, void *result, struct error *err);

/* Writes the hello of the task cache RUN/caches/NAME, for programs that start with those variables. */
int greet_for_task_cache(const struct rundir *run, const char *process, struct bytes words, struct error *err);
