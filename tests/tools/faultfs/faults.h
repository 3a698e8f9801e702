/* Decides, from the control file, what becomes of each operation. */
#pragma once
#include <stdbool.h>

enum effect {
	READS,
	CHANGES, /* fails on a read-only file system */
	GROWS,	 /* fails on a full one too */
	LINKS,	 /* and on one without hard links */
	LOCKS,
};

/* `log` may be NULL. Exits on failure. */
void faults_init(const char *control, const char *log);

/* Logs an operation, delays it as long as the control file says, and returns 0 or its negative errno. */
int faults_apply(const char *operation, const char *path, enum effect effect);

bool faults_has(const char *word);

/* From now on everything fails at once, also what hangs. */
void faults_end(void);
