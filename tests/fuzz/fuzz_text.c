/* Find and perf files, as MIOpen leaves them and as people edit them. */
#include "support/cachefile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	cleanup_close int fd = fuzz_named_file("input", (struct bytes){ data, size });
	struct reader_source source = { .path = "input", .fd = fd, .hand_edited = size % 2 };

	for (source.kind = FILE_FIND; source.kind <= FILE_PERF_TEXT; source.kind++)
		fuzz_round_trip(source);
	return 0;
}
