/* cli/export/sysdir.h: a library's own system directory, which one that we export replaces and so must contain. */
#pragma once
#include "miopen/library.h"
#include "util/fs.h"

struct sysdir {
	struct dir dir; /* closed if there is none */
	struct names files;
	bool is_known; /* else the library is out of reach, and may have one */
};

#define SYSDIR_CLOSED \
	{ \
		.dir.fd = -1 \
	}

/* Opens `given` unless it is NULL; else the one that MIOpen would use, if the build is where it was seen. */
int sysdir_open(struct sysdir *system, const char *given, const struct build *build, struct error *err);

bool sysdir_has_find_db(const struct sysdir *system);

/* The file that MIOpen would open for the system file `name`, or NULL. */
const char *sysdir_find(const struct sysdir *system, const char *name);

/* Whether one of its files must be copied for these GPUs. A .kdb is merged, never copied. */
bool sysdir_is_needed(const char *name, const struct names *gpus);

/* Copies one to the directory `top`, in a form that works where nobody can write. */
int sysdir_copy(const struct sysdir *system, const char *name, const char *top, struct error *err);
void sysdir_close(struct sysdir *system);
