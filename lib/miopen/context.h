/* miopen/context.h: what, beside the build and the GPU, decides the entries that a process makes. An entry is served
 * only where the process would have made the same, or worse, by itself. */
#pragma once

#include "miopen/library.h"
#include "util/bytes.h"

enum {
	SWITCHES_SIZE = 1024
};

/* What is no variable. */
struct circumstances {
	bool has_system_find_db;
	bool without_shim; /* so its variables may have changed unseen */
};

/* Both texts are sorted NAME=VALUE words, with "0" and "1" for all spellings of off and on, and none for a default.
 * Words that do not fit are replaced by a hash of them all. */
struct context {
	char code[BUILD_CODE_SIZE];   /* what changes a kernel's code but not its key */
	char switches[SWITCHES_SIZE]; /* those, and all that narrows or changes a search */
	bool forced;		      /* it is told to tune */
};

/* `words` is an environment as in variables.h, and may also have the calls of protocol/hello.h. */
void context_of(struct context *context, struct bytes words, struct circumstances circumstances);

/* 0 if a find record that was made under `made` must not serve a reader with the switches `reader`; else higher for
 * a record that serves it better. */
unsigned context_rank(struct bytes reader, struct bytes made);

/* The build under which a library's kernels are kept in that context. It is the library's own if `code` is empty. */
struct build context_kernel_build(const struct build *library, const struct context *context);

/* The build and the switches under which entries of that kind are kept. */
struct build context_build_for(const struct context *context, enum file_kind kind, const struct build *library);
const char *context_switches_for(const struct context *context, enum file_kind kind);

/* How many digits of such a build's id are the library's: all of them, unless it has `code`. */
size_t context_library_digits(const char *id);
/* Whether `id` is that library's, or that of its kernels in some context. */
bool context_is_of_library(const char *id, const char *library_id);
