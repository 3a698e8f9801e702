/* session.h: a process that has loaded libMIOpen: what it tells the agent, and what MIOpen is told. */
#pragma once

#include "protocol/hello.h"

#include <stdbool.h>

/* Whether this is the process's first build of MIOpen. `build` may be empty. */
bool session_admits(const char *build, const char *path);
void session_flag(enum hello_flag flag);

/* Records what MIOpen is about to act on. */
void session_note(const char *name, const char *value);
void session_loads_kernel(void);

/* The first question about a cache path says hello to the agent. */
const char *session_getenv(const char *name);
/* NULL where the process's own stands. */
const char *session_temporary_dir(void);

const char *session_getenv_of_second(const char *name);
const char *session_getenv_of_compiler(const char *name);

/* Before the process exits. */
void session_end(void);
