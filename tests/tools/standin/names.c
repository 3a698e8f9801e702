/* The build's identity, which the Makefile gives, and the paths that MIOpen would use. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <libgen.h>
#include <md5.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "internal.h"

#ifndef STANDIN_NAME
#define STANDIN_NAME "standin"
#endif
/* The real libraries hold these very strings, and a reader may take the version from them. */
#ifdef STANDIN_ROCM7
const bool like_rocm7 = true;
const char version_directory[] = "3.5.1.", suffix[] = "HIP.3_5_1_";
const char version_text[] = ", MIOpen version 3.5.1.";
#else
const bool like_rocm7 = false;
const char version_directory[] = "3.4.0.", suffix[] = "HIP.3_4_0_";
const char version_text[] = ", MIOpen version 3.4.0.";
#endif

const char build_name[] = STANDIN_NAME;
const char system_below_prefix[] = "share/miopen/db";

char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	if (vasprintf(&text, pattern, arguments) < 0)
		err(2, "vasprintf");
	va_end(arguments);
	return text;
}

const char *setting(const char *name, const char *fallback)
{
	const char *value = getenv(name);

	return value && *value ? value : fallback;
}

const char *arch_name(void)
{
	static const char *name;

	if (!name) {
		const char *arch = setting("NOGPU_ARCH", "gfx90a");

		name = format("%.*s", (int)strcspn(arch, ":"), arch);
	}
	return name;
}

const char *gpu_name(void)
{
	static const char *name;

	if (!name) {
		const int units = atoi(setting("NOGPU_CUS", "110"));

		name = format(units > 64 ? "%s%x" : "%s_%d", arch_name(), units);
	}
	return name;
}

/* A failure shows when the file in it is opened. */
static const char *make_directory(const char *path, mode_t mode)
{
	char *partial = format("%s", path);

	for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(partial, 0777);
	}
	if (mkdir(path, 0777) == 0 && mode)
		chmod(path, mode);
	free(partial);
	return path;
}

const char *path_of_kernels(void)
{
	static const char *directory, *path;

	if (!path) {
		directory = setting("MIOPEN_CUSTOM_CACHE_DIR", NULL);
		if (directory && setting("STANDIN_VERSIONED", NULL))
			directory = format("%s/%s0a1b2c3d", directory, version_directory);
		directory = directory ? format("%s", directory)
				      : format("%s/.cache/miopen/%s", setting("HOME", "/tmp"), version_directory);
		path = format("%s/%s.ukdb", directory, gpu_name());
	}
	make_directory(directory, 0);
	return path;
}

static const char *library_directory(void)
{
	Dl_info library;
	char *path = dladdr(library_directory, &library) ? realpath(library.dli_fname, NULL) : NULL;

	if (!path)
		errx(2, "cannot find the library's own file");
	return dirname(path);
}

const char *system_directory(void)
{
	static const char *directory;

	if (!directory) {
		directory = setting("MIOPEN_SYSTEM_DB_PATH", NULL);
		directory = directory ? format("%s", directory)
				      : format("%s/../%s", library_directory(), system_below_prefix);
	}
	return directory;
}

static const char *records_directory(void)
{
	static const char *directory;

	if (!directory) {
		directory = setting("MIOPEN_USER_DB_PATH", NULL);
		directory = directory ? format("%s", directory) : format("%s/.config/miopen", setting("HOME", "/tmp"));
	}
	return directory;
}

const char *path_of_records(const char *ending)
{
	return format("%s/%s.%s.%s", make_directory(records_directory(), like_rocm7 ? 0 : 0777), gpu_name(), suffix,
		      ending);
}

const char *path_of_lock(const char *records)
{
	const char *name = strrchr(records, '/') + 1;
	char *directory = format("%s", records_directory()), md5[MD5_DIGEST_STRING_LENGTH];

	if (like_rocm7)
		return format("%s/%s.lock", make_directory(format("%s/miopen-lockfiles", directory), 0777), name);

	for (size_t length = strlen(directory); length > 1 && directory[length - 1] == '/';)
		directory[--length] = '\0';
	MD5Data((const uint8_t *)directory, strlen(directory), md5);
	/* No parents are made here: a missing TMPDIR fails every call of the real library too. */
	const char *locks = format("%s/miopen-lockfiles", setting("TMPDIR", "/tmp"));
	if (mkdir(locks, 0777) == 0)
		chmod(locks, 0777);
	return format("%s/%s_%s.lock", locks, md5, name);
}
