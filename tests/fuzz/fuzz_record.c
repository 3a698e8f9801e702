/* A record of any kind, as a store that anyone wrote could hold it: the kind, the key's size, the key, the value. */
#include "miopen/finddb.h"
#include "miopen/kinds.h"
#include "miopen/writer.h"
#include "support/cachefile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 3 || get_be16(data + 1) > size - 3)
		return 0;
	const enum file_kind kind = FILE_KERNELS + data[0] % (FILE_KINDS - FILE_KERNELS);
	const size_t key_size = get_be16(data + 1);
	const struct record record = { { data + 3, key_size }, { data + 3 + key_size, size - 3 - key_size } };
	struct error err;
	char text[40];

	record_describe(kind, record.key, text, sizeof text);
	require(!record_changed(kind, &record, record_summarize(kind, &record)));
	require(finddb_best_time(record.value) > 0);
	if (record_check(kind, &record, &err) < 0) {
		require(err.code == EBADMSG);
		return 0;
	}

	cleanup_close int fd = fuzz_named_file("input", (struct bytes){ 0 });
	cleanup(writer_free) struct writer *writer = writer_open(fd, kind, fuzz_dir(), &err);
	require(writer && !writer_add(writer, &record, &err) && !writer_finish(writer, &err));
	fuzz_round_trip((struct reader_source){ .kind = kind, .path = "input", .fd = fd });
	return 0;
}
