/* miopen/library.h: which build of MIOpen a library is. Reading one can hang with its file system. */
#pragma once
#include <stdint.h>

#include "miopen/files.h"
#include "util/error.h"

/* Lower-case hexadecimal: the GNU build id (its first 32 bytes), or a hash of all the content if there is none. */
enum {
	BUILD_ID_SIZE = 65
};

struct build {
	char id[BUILD_ID_SIZE];
	char version[FILE_VERSION_SIZE]; /* as files_version() spells it; may be empty */
	char path[1024];		 /* where the library was seen; may be empty */
};

/* Whether a mapped file is libMIOpen, under any of the names that packages and wheels give it. */
bool library_has_name(const char *path);

/* A file that is no ELF object fails with ENOEXEC. `path` is for messages. */
int library_id_of_file(int fd, const char *path, char id[BUILD_ID_SIZE], struct error *err);

/* The same id from a process's memory, where the library's first page is at `address`. Needs a GNU build id. */
int library_id_in_memory(int mem_fd, uint64_t address, char id[BUILD_ID_SIZE], struct error *err);

/* Searches the library's read-only data for its version. That may be much to read, so steps never ask. */
bool library_version(int fd, char version[FILE_VERSION_SIZE]);

/* Sets the id and the path of the library at `path`, and the version if asked. */
int library_identify(const char *path, bool with_version, struct build *build, struct error *err);
