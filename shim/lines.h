/* lines.h: the one merge that the shim does itself, when no agent is there to return a tuning's results. */
#pragma once

#include <stdbool.h>

/* Adds the lines KEY=VALUE of one file to another. A line that is not in the file `given_fd`, which may be -1, is the
 * process's own work, and replaces the lines of its key. `to_fd` appends; `blank_fd` is the same file, and does not. */
void lines_merge(int to_fd, int blank_fd, int from_fd, int given_fd, bool has_solvers);
