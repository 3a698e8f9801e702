/* What the fuzzers of MIOpen's files share. A broken promise aborts. */
#pragma once
#include "miopen/reader.h"

#define require(condition) ((condition) ? (void)0 : fuzz_broken(#condition, __FILE__, __LINE__))

_Noreturn void fuzz_broken(const char *condition, const char *file, int line);

/* A file in memory with that content. */
int fuzz_file(struct bytes content);

/* A directory of this program's own, removed at its exit. */
const struct dir *fuzz_dir(void);

/* Replaces a file there, and returns its descriptor. */
int fuzz_named_file(const char *name, struct bytes content);

/* Reads a file there. What the reader gives must come back unchanged from the writer and the reader. Sets `dir` and
 * `scratch` itself. */
void fuzz_round_trip(struct reader_source source);
