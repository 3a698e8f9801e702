/* A kernel's key. Its two forms must lead to each other, and differ only in definitions that are made twice. */
#include "miopen/kernel.h"
#include "miopen/textdb.h"
#include "support/cachefile.h"

/* The longer key has one stretch more, which repeats what precedes it and holds nothing but plain definitions. */
static bool repeats_definitions(struct bytes single, struct bytes doubled)
{
	const size_t size = doubled.size - single.size;
	const uint8_t *start = memchr(single.data, '\0', single.size);

	start = start ? memmem(start, single.size - (size_t)(start - single.data), " -DMIOPEN_USE_FP16=", 19) : NULL;
	if (!start || doubled.size <= single.size || size > single.size - (size_t)(start - single.data))
		return false;
	const size_t at = (size_t)(start - single.data);

	for (struct bytes rest = { start + 1, size - 1 }, word; rest.size;) {
		textdb_cut(&rest, ' ', &word);
		if (word.size < 10 || memcmp(word.data, "-DMIOPEN_", 9) || !textdb_is_plain(word, "\"'\\"))
			return false;
	}
	return (at + size == single.size || start[size] == ' ') && !memcmp(doubled.data, single.data, at + size) &&
	       !memcmp(doubled.data + at + size, start, single.size - at);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	cleanup(buffer_free) struct buffer other = { 0 }, back = { 0 };
	const struct bytes key = { data, size };
	const enum kernel_form form = size > RECORD_MAX_KEY ? KERNEL_UNIQUE : kernel_other_key(key, &other);

	if (form == KERNEL_UNIQUE)
		return 0;
	require(kernel_other_key(buffer_bytes(&other), &back) ==
		(form == KERNEL_SINGLE ? KERNEL_DOUBLED : KERNEL_SINGLE));
	require(bytes_equal(buffer_bytes(&back), key) && other.size <= RECORD_MAX_KEY);
	require(form == KERNEL_SINGLE ? repeats_definitions(key, buffer_bytes(&other))
				      : repeats_definitions(buffer_bytes(&other), key));
	return 0;
}
