/* What the parts of the stand-in library share. Strings that they return are never freed: the program is brief. */
#pragma once
#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

#include "miopen.h"

/* names.c: the build, and its files' paths */
extern const char build_name[];
extern const bool like_rocm7; /* locks and replaces text files as 7.2 does, not as 6.4 */
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
const char *setting(const char *name, const char *fallback);
const char *gpu_name(void);
const char *path_of_kernels(void);
const char *system_directory(void);
const char *arch_name(void);
const char *path_of_records(const char *ending);
const char *path_of_lock(const char *records);

/* textdb.c: a find or perf file, kept in memory until its .time stamp moves */
struct textdb {
	const char *path, *lock_path;
	void *lines;
	long long loaded_at;
};
struct textdb textdb_named(const char *ending);
/* A file of the system directory is read once, without a lock, and only textdb_recall applies to it. */
struct textdb textdb_of_system(const char *ending);
/* Both return false on failure. `values` is NULL if the key has no record. */
bool textdb_find(struct textdb *db, const char *key, const char **values);
bool textdb_store(struct textdb *db, const char *key, const char *values);
/* Appends whole lines without looking for their keys. */
bool textdb_append(struct textdb *db, const char *lines);
/* Looks only at what textdb_find has loaded. */
const char *textdb_recall(const struct textdb *db, const char *key);

/* kernel.c: a shape's key and code object */
#define KERNEL_NAME "MIOpenConvStandIn.cl.o"
#define KERNEL_ARGS_MAX 1200
struct kernel {
	const void *blob;
	int blob_size, size;
	const char *hash;
};
enum verdict {
	OURS,
	FOREIGN,
	DAMAGED
};
void kernel_args(int shape, char args[static KERNEL_ARGS_MAX]);
const struct kernel *kernel_compile(int shape);
enum verdict kernel_check(const struct kernel *kernel, int shape);

/* kerndb.c: the ukdb and the system's kdb */
enum lookup {
	LOOKUP_FAILED,
	LOOKUP_MISSED,
	LOOKUP_OURS,
	LOOKUP_FOREIGN
};
/* Both return NULL on failure; the second also if there is no such file. */
sqlite3 *kerndb_open(void);
sqlite3 *kerndb_open_system(void);
bool kerndb_run(sqlite3 *db, const char *sql);
enum lookup kerndb_load(sqlite3 *db, int shape);
bool kerndb_save(sqlite3 *db, int shape);

/* convolve.c */
const char *find_key(int shape);
