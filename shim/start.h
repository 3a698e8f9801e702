/* start.h: what the shim does in every process: it notes its own path, and looks at the names of the libraries. */
#pragma once

#include <link.h>

/* The definitions that ours hide, or NULL. */
struct next {
	void *execve, *execvpe, *fexecve, *posix_spawn, *posix_spawnp, *_exit, *system, *popen, *setenv;
};

const struct next *start_next(void);

/* The first definition of a function in a library that was loaded after the shim, or NULL. */
void *start_find(const char *name);
