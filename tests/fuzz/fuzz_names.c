/* The names of MIOpen's files. */
#include "miopen/files.h"
#include "support/cachefile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	cleanup_free char *path = strndup((const char *)data, size);
	char owner[FILE_PATH_SIZE], version[FILE_VERSION_SIZE], gpu[FILE_GPU_SIZE];

	if (files_kind(path) != FILE_UNKNOWN)
		require(path[0] != '/' && path[0] != '.' && !strstr(path, "/.") &&
			strchr(path, '/') == strrchr(path, '/'));
	require(files_sidecar(path, owner) == SIDECAR_NONE || files_kind(owner) != FILE_UNKNOWN);
	require(files_version(path, version) == (version[0] != '\0'));
	require(files_gpu(path, gpu) == (gpu[0] != '\0'));
	return 0;
}
