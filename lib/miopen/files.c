#include "miopen/files.h"

#include <string.h>

#include "util/cleanup.h"
#include "util/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._+-"

/* NULL if the name has no cache file's. */
static const struct ending *find_ending(const char *name, enum file_kind *kind)
{
	for (*kind = 0; *kind < FILE_KINDS; ++*kind)
		for (const struct ending *ending = kind_traits(*kind)->endings; ending->cache; ending++)
			if (text_ends_with(name, ending->cache))
				return ending;
	return NULL;
}

bool files_parse_version(const char *text, size_t size, char separator, char version[FILE_VERSION_SIZE])
{
	char copy[FILE_VERSION_SIZE], *at = copy;

	if (size >= sizeof copy)
		return false;
	memcpy(copy, text, size);
	copy[size] = '\0';
	if (strspn(copy, NAME_CHARACTERS) != size)
		return false;
	for (int part = 0; part < 3; part++) {
		const size_t digits = strspn(at, DIGITS);

		if (!digits || at[digits] != separator)
			return false;
		at[digits] = '.';
		at += digits + 1;
	}
	if (!*at)
		at[-1] = '\0';
	return text_copy(version, FILE_VERSION_SIZE, copy);
}

static bool directory_version(const char *path, char version[FILE_VERSION_SIZE])
{
	const char *name = basename(path);

	return name != path && files_parse_version(path, (size_t)(name - path) - 1, '.', version);
}

enum file_kind files_kind(const char *path)
{
	const char *name = basename(path);
	char version[FILE_VERSION_SIZE];
	enum file_kind kind;

	if (!find_ending(name, &kind) || strlen(path) >= FILE_PATH_SIZE || name[0] == '.' ||
	    path[strspn(path, NAME_CHARACTERS "/")])
		return FILE_UNKNOWN;
	if (name != path && (strchr(path, '/') != name - 1 || !directory_version(path, version)))
		return FILE_UNKNOWN;
	return kind;
}

bool files_system_name(const char *file, char name[FILE_PATH_SIZE])
{
	const char *base = basename(file), *back_end = strstr(base, ".OpenCL.") ? ".OpenCL" : ".HIP";
	char gpu[FILE_GPU_SIZE];
	enum file_kind kind;
	const struct ending *ending = find_ending(base, &kind);

	if (!files_gpu(file, gpu))
		text_copy(gpu, sizeof gpu, "miopen");
	return ending &&
	       text_format(name, FILE_PATH_SIZE, "%s%s%s%s%s", text_starts_with(base, "batchnorm_") ? "batchnorm_" : "",
			   gpu, kind_traits(kind)->names_back_end ? back_end : "", ending->variant, ending->system);
}

bool files_is_system_database(const char *name)
{
	for (enum file_kind kind = 0; kind < FILE_KINDS; kind++)
		for (const struct ending *ending = kind_traits(kind)->endings; ending->cache; ending++)
			if (text_ends_with(name, ending->system))
				return true;
	return false;
}

/* Copies the first `size` bytes of `path`. False unless they name a cache file that can have this sidecar. */
static bool cut_owner(const char *path, size_t size, enum sidecar sidecar, char owner[FILE_PATH_SIZE])
{
	if (size >= FILE_PATH_SIZE)
		return false;
	memcpy(owner, path, size);
	owner[size] = '\0';
	return files_is_cache(owner) &&
	       files_traits(owner)->is_sqlite == (sidecar != SIDECAR_TIME && sidecar != SIDECAR_TEMP);
}

enum sidecar files_sidecar(const char *path, char owner[FILE_PATH_SIZE])
{
	static const char *const suffixes[] = {
		[SIDECAR_WAL] = "-wal",	  [SIDECAR_SHM] = "-shm",   [SIDECAR_JOURNAL] = "-journal",
		[SIDECAR_TIME] = ".time", [SIDECAR_TEMP] = ".temp",
	};

	for (enum sidecar sidecar = SIDECAR_WAL; sidecar <= SIDECAR_TEMP; sidecar++)
		if (text_ends_with(path, suffixes[sidecar]) &&
		    cut_owner(path, strlen(path) - strlen(suffixes[sidecar]), sidecar, owner))
			return sidecar;
	/* From ROCm 7.2 the copy is FILE.HOST.PID.temp, and a host's name may hold dots. */
	if (text_ends_with(path, ".temp"))
		for (const char *at = basename(path); (at = strstr(at, ".txt.")); at++)
			if (cut_owner(path, (size_t)(at - path) + strlen(".txt"), SIDECAR_TEMP, owner))
				return SIDECAR_TEMP;
	owner[0] = '\0';
	return SIDECAR_NONE;
}

bool files_version(const char *path, char version[FILE_VERSION_SIZE])
{
	static const char *const back_ends[] = { ".HIP.", ".OpenCL.", ".HIPNOGPU." };
	const char *name = basename(path);
	enum file_kind kind;
	const struct ending *ending = find_ending(name, &kind);

	for (size_t i = 0; ending && i < COUNT_OF(back_ends); i++) {
		const char *found = strstr(name, back_ends[i]);
		const char *start = found ? found + strlen(back_ends[i]) : NULL;
		const char *end = name + strlen(name) - strlen(ending->cache);

		if (start && start < end && files_parse_version(start, (size_t)(end - start), '_', version))
			return true;
	}
	version[0] = '\0';
	return directory_version(path, version);
}

bool files_gpu(const char *path, char gpu[FILE_GPU_SIZE])
{
	const char *name = basename(path);

	gpu[0] = '\0';
	if (text_starts_with(name, "batchnorm_"))
		name += strlen("batchnorm_");
	const char *end = name + strcspn(name, ".");
	/* In BASE_1.1.0.udb, the schema's number starts before the first dot. */
	if (text_ends_with(name, ".udb") && strcmp(end, ".udb")) {
		const char *schema = memrchr(name, '_', (size_t)(end - name));

		end = schema ? schema : end;
	}
	const size_t size = (size_t)(end - name);
	if (!size || size >= FILE_GPU_SIZE || text_starts_with(name, "miopen"))
		return false;
	memcpy(gpu, name, size);
	gpu[size] = '\0';
	return true;
}
