/* cli/naming.h: how MIOpen names GPUs, versions and the files of their kernels. */
#pragma once
#include "miopen/library.h"

/* How long the architecture is that starts a GPU's name: 6 for "gfx90a6e", 7 for "gfx1030_36", 0 for no GPU's. */
size_t naming_architecture(const char *gpu);

/* Whether it names a GPU as MIOpen's user files do, with the count of CUs. */
bool naming_is_gpu(const char *gpu);
bool naming_same_architecture(const char *a, const char *b);

/* The version that a directory of this name holds, such as "3.4.0.". */
bool naming_directory_version(const char *name, char version[FILE_VERSION_SIZE]);

/* Where a build opens its kernels below MIOPEN_CUSTOM_CACHE_DIR. */
enum {
	KERNELS_PLAIN = 1,
	KERNELS_VERSIONED = 2
};

/* Both, where neither the version nor the library's real path tells. */
unsigned naming_kernel_dirs(const char *version, const char *library);

/* "GPU.ukdb", or with a `version` "VERDIR/GPU.ukdb". */
void naming_kernel_file(const char *gpu, const char *version, char file[FILE_PATH_SIZE]);
