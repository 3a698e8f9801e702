/* protocol/request.h: asks a step's agent for a cache that programs without the shim use. Needs libc alone. */
#pragma once

/* Has RUN/caches/NAME made and, with the key `library`, warmed for a program with that environment. */
int request_cache(const char *run, const char *name, char *const *environment);
