/* miopen/files.h: what the names of MIOpen's files say. A path is relative to the directory that MIOpen was given. */
#pragma once
#include "miopen/kinds.h"

enum {
	FILE_PATH_SIZE = 200,
	FILE_VERSION_SIZE = 96,
	FILE_GPU_SIZE = 64
};

/* What SQLite and MIOpen keep beside a cache file. */
enum sidecar {
	SIDECAR_NONE,
	SIDECAR_WAL,
	SIDECAR_SHM,
	SIDECAR_JOURNAL,
	SIDECAR_TIME,
	SIDECAR_TEMP
};

/* The kind of a user's cache file, NAME or VERDIR/NAME. Any other path is FILE_UNKNOWN, and so is one that is too long,
 * has a part that starts with a dot, or has a character that MIOpen never uses. So a known path is safe to create. */
enum file_kind files_kind(const char *path);

static inline bool files_is_cache(const char *path)
{
	return files_kind(path) != FILE_UNKNOWN;
}

static inline const struct kind *files_traits(const char *path)
{
	return kind_traits(files_kind(path));
}

/* The system file that stands behind a cache file. */
bool files_system_name(const char *file, char name[FILE_PATH_SIZE]);

/* Whether it is a database of a system directory. */
bool files_is_system_database(const char *name);

/* Tells which sidecar `path` is, if any, and of which cache file. */
enum sidecar files_sidecar(const char *path, char owner[FILE_PATH_SIZE]);

/* MIOpen's version as the path spells it: "3.4.0", or "3.5.0.7b887858b5" with a tweak. False if it names none. */
bool files_version(const char *path, char version[FILE_VERSION_SIZE]);

/* The same from `size` bytes of MAJOR.MINOR.PATCH.TWEAK, with `separator` in place of those dots. */
bool files_parse_version(const char *text, size_t size, char separator, char version[FILE_VERSION_SIZE]);

/* The GPU, such as "gfx90a6e". False for a file that serves all GPUs. */
bool files_gpu(const char *path, char gpu[FILE_GPU_SIZE]);
