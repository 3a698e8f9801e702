/* next.h: finds functions in the libraries that were loaded after the shim, and on the way notes the shim's own path.
 */
#pragma once

#include <link.h>

/* The definitions that ours hide, or NULL. */
struct next {
	void *execve, *execvpe, *fexecve, *posix_spawn, *posix_spawnp, *_exit, *system, *popen, *setenv;
};

const struct next *next_functions(void);

/* The first definition of a function in a library that was loaded after the shim, or NULL. */
void *next_find(const char *name);
