#include "cli/naming.h"

#include <ctype.h>
#include <string.h>

#include "util/text.h"

/* MIOpen kept this version from ROCm 7.1 until after it had begun to add a directory of that name. */
#define LAST_PLAIN_VERSION "3.5.1"

size_t naming_architecture(const char *gpu)
{
	const size_t length = text_starts_with(gpu, "gfx1") ? strlen("gfx1030") : strlen("gfx90a");

	return text_starts_with(gpu, "gfx") && strlen(gpu) >= length ? length : 0;
}

bool naming_is_gpu(const char *gpu)
{
	const size_t length = naming_architecture(gpu);

	return length && strlen(gpu) >= length + 2 && strlen(gpu) < FILE_GPU_SIZE &&
	       !gpu[strspn(gpu, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

bool naming_same_architecture(const char *a, const char *b)
{
	return naming_architecture(a) && !strncmp(a, b, naming_architecture(a));
}

bool naming_directory_version(const char *name, char version[FILE_VERSION_SIZE])
{
	/* Directories named after a date or a node's address look much the same. */
	return isdigit((unsigned char)name[0]) && name[1] == '.' &&
	       files_parse_version(name, strlen(name), '.', version);
}

/* The length of MAJOR.MINOR.PATCH. */
static int untweaked(const char *version)
{
	const char *at = version;

	for (int part = 0; part < 3; part++)
		at += (part && *at) + strcspn(at + (part && *at), ".");
	return (int)(at - version);
}

unsigned naming_kernel_dirs(const char *version, const char *library)
{
	char numbers[FILE_VERSION_SIZE];

	text_format(numbers, sizeof numbers, "%.*s", untweaked(version), version);

	const int order = *version ? strverscmp(numbers, LAST_PLAIN_VERSION) : 0;
	if (order)
		return order < 0 ? KERNELS_PLAIN : KERNELS_VERSIONED;
	/* AMD's packages put the ROCm release into the file's name. */
	if (strstr(library, ".so.1.0.701") || strstr(library, ".so.1.0.702"))
		return KERNELS_PLAIN;
	return KERNELS_PLAIN | KERNELS_VERSIONED;
}

void naming_kernel_file(const char *gpu, const char *version, char file[FILE_PATH_SIZE])
{
	if (version)
		text_format(file, FILE_PATH_SIZE, "%s%s/%s.ukdb", version, version[untweaked(version)] ? "" : ".", gpu);
	else
		text_format(file, FILE_PATH_SIZE, "%s.ukdb", gpu);
}
