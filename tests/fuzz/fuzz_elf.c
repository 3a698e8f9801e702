/* The headers, notes and strings of a library. */
#include "miopen/library.h"
#include "support/cachefile.h"

static bool is_id(const char *id)
{
	return id[0] && !id[strspn(id, "0123456789abcdef")];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	cleanup_close int fd = fuzz_file((struct bytes){ data, size });
	char id[BUILD_ID_SIZE], version[FILE_VERSION_SIZE];
	struct error err;

	require(library_id_of_file(fd, "input", id, &err) < 0 ? err.code == ENOEXEC : is_id(id));
	require(library_system_location(fd) <= SYSTEM_FIXED);
	require(library_version(fd, version) == (version[0] != '\0'));
	return 0;
}
