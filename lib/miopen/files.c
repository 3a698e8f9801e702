#include "miopen/files.h"

#include <string.h>

#include "util/cleanup.h"
#include "util/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._+-"

static const struct ending {
	const char *text;
	enum file_kind kind;
} endings[] = {
	{ ".ukdb", FILE_KERNELS },	{ ".fusion.ufdb.txt", FILE_FIND },  { ".ufdb.txt", FILE_FIND },
	{ ".udb.txt", FILE_PERF_TEXT }, { ".cd.updb.txt", FILE_PERF_TEXT }, { ".updb.txt", FILE_PERF_TEXT },
	{ ".udb", FILE_PERF_SQL },
};

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static const struct ending *find_ending(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (text_ends_with(name, endings[i].text))
			return &endings[i];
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
	const char *name = base_name(path);

	return name != path && files_parse_version(path, (size_t)(name - path) - 1, '.', version);
}

enum file_kind files_kind(const char *path)
{
	const char *name = base_name(path);
	const struct ending *ending = find_ending(name);
	char version[FILE_VERSION_SIZE];

	if (!ending || strlen(path) >= FILE_PATH_SIZE || name[0] == '.' || path[strspn(path, NAME_CHARACTERS "/")])
		return FILE_UNKNOWN;
	if (name != path && (strchr(path, '/') != name - 1 || !directory_version(path, version)))
		return FILE_UNKNOWN;
	return ending->kind;
}

static const struct traits {
	const char *noun;
	bool is_sqlite;
	bool is_tuning; /* its records cost GPU hours */
} traits[FILE_KINDS] = {
	[FILE_UNKNOWN] = { .noun = "record" },
	[FILE_KERNELS] = { .noun = "kernel", .is_sqlite = true },
	[FILE_FIND] = { .noun = "find record" },
	[FILE_PERF_TEXT] = { .noun = "perf record", .is_tuning = true },
	[FILE_PERF_SQL] = { .noun = "perf record", .is_sqlite = true, .is_tuning = true },
};

static const struct traits *traits_of(enum file_kind kind)
{
	return &traits[(unsigned)kind < FILE_KINDS ? kind : FILE_UNKNOWN];
}

bool files_are_sqlite(enum file_kind kind)
{
	return traits_of(kind)->is_sqlite;
}

bool files_are_tunings(enum file_kind kind)
{
	return traits_of(kind)->is_tuning;
}

const char *files_noun(enum file_kind kind)
{
	return traits_of(kind)->noun;
}

/* Whether the first `size` bytes of `path` name a cache file that can have this sidecar. */
static bool is_owner(const char *path, size_t size, enum sidecar sidecar, char owner[FILE_PATH_SIZE])
{
	if (size >= FILE_PATH_SIZE)
		return false;
	memcpy(owner, path, size);
	owner[size] = '\0';
	const enum file_kind kind = files_kind(owner);
	return kind != FILE_UNKNOWN && files_are_sqlite(kind) == (sidecar != SIDECAR_TIME && sidecar != SIDECAR_TEMP);
}

enum sidecar files_sidecar(const char *path, char owner[FILE_PATH_SIZE])
{
	static const char *const suffixes[] = {
		[SIDECAR_WAL] = "-wal",	  [SIDECAR_SHM] = "-shm",   [SIDECAR_JOURNAL] = "-journal",
		[SIDECAR_TIME] = ".time", [SIDECAR_TEMP] = ".temp",
	};

	for (enum sidecar sidecar = SIDECAR_WAL; sidecar <= SIDECAR_TEMP; sidecar++)
		if (text_ends_with(path, suffixes[sidecar]) &&
		    is_owner(path, strlen(path) - strlen(suffixes[sidecar]), sidecar, owner))
			return sidecar;
	/* From ROCm 7.2 the copy is FILE.HOST.PID.temp, and a host's name may hold dots. */
	if (text_ends_with(path, ".temp"))
		for (const char *at = base_name(path); (at = strstr(at, ".txt.")); at++)
			if (is_owner(path, (size_t)(at - path) + strlen(".txt"), SIDECAR_TEMP, owner))
				return SIDECAR_TEMP;
	owner[0] = '\0';
	return SIDECAR_NONE;
}

bool files_version(const char *path, char version[FILE_VERSION_SIZE])
{
	static const char *const back_ends[] = { ".HIP.", ".OpenCL.", ".HIPNOGPU." };
	const char *name = base_name(path);
	const struct ending *ending = find_ending(name);

	for (size_t i = 0; ending && i < COUNT_OF(back_ends); i++) {
		const char *found = strstr(name, back_ends[i]);
		const char *start = found ? found + strlen(back_ends[i]) : NULL;
		const char *end = name + strlen(name) - strlen(ending->text);

		if (start && start < end && files_parse_version(start, (size_t)(end - start), '_', version))
			return true;
	}
	version[0] = '\0';
	return directory_version(path, version);
}

bool files_gpu(const char *path, char gpu[FILE_GPU_SIZE])
{
	const char *name = base_name(path);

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
