/* request.h: one question to the step's agent. */
#pragma once

#include "protocol/hello.h"

#include <stdbool.h>

/* `fds` is NULL, or has a descriptor or -1 for each of `enum hello_fd`. Returns whether it was answered in time. */
bool request_send(enum request_kind kind, const char *name, const int *fds, uint32_t wait_ms, struct answer *answer);
