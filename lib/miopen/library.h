/* miopen/library.h: which build of MIOpen a library is. Reading one can hang with its file system. */
#pragma once
#include <stdint.h>

#include "miopen/files.h"
#include "util/error.h"

/* Lower-case hexadecimal: the GNU build id (its first 32 bytes), or a hash of all the content if there is none. */
enum {
	BUILD_ID_SIZE = 65,
	BUILD_CODE_SIZE = 512
};

struct build {
	char id[BUILD_ID_SIZE];
	char version[FILE_VERSION_SIZE]; /* as files_version() spells it; may be empty */
	char path[1024];		 /* where the library was seen; may be empty */
	char code[BUILD_CODE_SIZE];	 /* what kernels were compiled under, as in context.h; mostly empty */
};

/* A file that is no ELF object fails with ENOEXEC. `path` is for messages. */
int library_id_of_file(int fd, const char *path, char id[BUILD_ID_SIZE], struct error *err);

/* Searches the library's read-only data for its version. That may be much to read, so steps never ask. */
bool library_version(int fd, char version[FILE_VERSION_SIZE]);

enum system_location {
	SYSTEM_UNKNOWN,
	SYSTEM_BESIDE, /* ../share/miopen/db from the library's real directory */
	SYSTEM_FIXED,  /* FIXED_SYSTEM_PATH */
};

/* Where the library looks for its system directory, by the name that it holds near the start of its read-only data. */
enum system_location library_system_location(int fd);

/* Sets the id and the path of the library at `path`, and the version if asked. */
int library_identify(const char *path, bool with_version, struct build *build, struct error *err);
