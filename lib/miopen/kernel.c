#include "miopen/kernel.h"

#include <bzlib.h>
#include <errno.h>
#include <md5.h>

#include "miopen/textdb.h"
#include "util/cleanup.h"
#include "util/text.h"

static bool has_nul(struct bytes text)
{
	return text.size && memchr(text.data, '\0', text.size);
}

static bool is_hash(struct bytes hash)
{
	size_t digits = 0;

	for (size_t i = 0; i < hash.size; i++)
		digits += (hash.data[i] >= '0' && hash.data[i] <= '9') || (hash.data[i] >= 'a' && hash.data[i] <= 'f');
	return hash.size == KERNEL_HASH_SIZE && digits == hash.size;
}

const char *kernel_fault(const struct kernel *kernel)
{
	if (kernel->name.size + 1 + kernel->arguments.size > RECORD_MAX_KEY)
		return "its key is too long";
	if (!kernel->name.size || has_nul(kernel->name) || has_nul(kernel->arguments))
		return "its key is malformed";
	if (!kernel->blob.size)
		return "it has no code";
	if (kernel->blob.size > RECORD_MAX_VALUE - KERNEL_VALUE_HEAD ||
	    kernel->uncompressed_size > RECORD_MAX_UNCOMPRESSED)
		return "it is too large";
	return is_hash(kernel->hash) ? NULL : "its MD5 is malformed";
}

const char *kernel_from_record(const struct record *record, struct kernel *kernel)
{
	const struct bytes value = record->value;

	kernel->arguments = record->key;
	if (!textdb_cut(&kernel->arguments, '\0', &kernel->name))
		return "its key is malformed";
	if (value.size < KERNEL_VALUE_HEAD)
		return "it has no code";
	kernel->uncompressed_size = get_le64(value.data);
	kernel->hash = (struct bytes){ value.data + 8, KERNEL_HASH_SIZE };
	kernel->blob = (struct bytes){ value.data + KERNEL_VALUE_HEAD, value.size - KERNEL_VALUE_HEAD };
	return kernel_fault(kernel);
}

int kernel_to_record(const struct kernel *kernel, struct buffer *storage, struct record *record)
{
	const size_t key_size = kernel->name.size + 1 + kernel->arguments.size;
	uint8_t size[8];

	put_le64(size, kernel->uncompressed_size);
	storage->size = 0;
	if (buffer_join(storage, kernel->name, BYTES_NUL, kernel->arguments, { size, sizeof size }, kernel->hash,
			kernel->blob) < 0)
		return -1;
	record->key = (struct bytes){ storage->data, key_size };
	record->value = (struct bytes){ storage->data + key_size, storage->size - key_size };
	return 0;
}

#define BLOCK_START " -DMIOPEN_USE_FP16="
/* The block has this in every release. Kernels that spell out some of its words by themselves mostly lack it. */
#define BLOCK_OPTION " -DMIOPEN_USE_RNE_BFLOAT16="

/* The length of the word " -DNAME=DIGITS" that starts `text`, if NAME is one of the block's; else 0. */
static size_t block_word(struct bytes text)
{
	static const char *const names[] = {
		"USE_FP16=",	 "USE_FP16x4=",
		"USE_FP16x8=",	 "USE_FP32=",
		"USE_INT8=",	 "USE_INT8x4=",
		"USE_BFP16=",	 "USE_INT32=",
		"USE_FP64=",	 "USE_FP8=",
		"USE_BFP8=",	 "USE_RNE_BFLOAT16=",
		"FP8_CLIPPING=", "FP8_IEEE_EXPONENT_BIAS=",
	};
	static const char prefix[] = " -DMIOPEN_";
	const size_t name_at = sizeof prefix - 1;

	if (text.size < name_at || memcmp(text.data, prefix, name_at))
		return 0;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const size_t value_at = name_at + strlen(names[i]);
		size_t end = value_at;

		if (text.size < value_at || memcmp(text.data + name_at, names[i], value_at - name_at))
			continue;
		while (end < text.size && text.data[end] >= '0' && text.data[end] <= '9')
			end++;
		return end > value_at && (end == text.size || text.data[end] == ' ') ? end : 0;
	}
	return 0;
}

static const uint8_t *find(struct bytes text, const char *part)
{
	return text.size ? memmem(text.data, text.size, part, strlen(part)) : NULL;
}

/* Whether what follows these options is surely an option too, and no part of another's value. */
static bool ends_between_options(struct bytes options)
{
	if (find(options, "\"") || find(options, "'") || find(options, "\\"))
		return false;
	while (options.size && options.data[options.size - 1] == ' ')
		options.size--;
	if (!options.size)
		return true;
	const uint8_t *space = memrchr(options.data, ' ', options.size);
	const struct bytes last = bytes_after(options, space ? (size_t)(space + 1 - options.data) : 0);

	return find(last, "=") || bytes_start_with(last, bytes_of("-cl-")) ||
	       (last.size > 2 && bytes_start_with(last, bytes_of("-D")));
}

/* The first block in a key, or nothing. */
static struct bytes find_block(struct bytes key)
{
	struct bytes name, options = key;
	const uint8_t *start = textdb_cut(&options, '\0', &name) ? find(options, BLOCK_START) : NULL;

	if (!start || !ends_between_options((struct bytes){ options.data, (size_t)(start - options.data) }))
		return (struct bytes){ 0 };
	struct bytes rest = bytes_after(options, (size_t)(start - options.data));

	for (size_t word; (word = block_word(rest));) {
		rest = bytes_after(rest, word);
		if (bytes_start_with(rest, bytes_of(BLOCK_START)))
			break;
	}
	const struct bytes block = { start, (size_t)(rest.data - start) };

	return find(block, BLOCK_OPTION) ? block : (struct bytes){ 0 };
}

enum kernel_form kernel_other_key(struct bytes key, struct buffer *other)
{
	const struct bytes block = find_block(key);

	if (!block.size)
		return KERNEL_UNIQUE;
	const size_t end = (size_t)(block.data - key.data) + block.size;
	const struct bytes after = bytes_after(key, end);
	const bool doubled =
		bytes_start_with(after, block) && (after.size == block.size || after.data[block.size] == ' ');
	const struct bytes rest = doubled ? bytes_after(after, block.size) : after;

	/* Each form must lead back to the other, or a kernel that is kept under one would not be served under both. */
	if (block_word(rest) || bytes_start_with(rest, bytes_of(BLOCK_START)) ||
	    (!doubled && key.size + block.size > RECORD_MAX_KEY))
		return KERNEL_UNIQUE;
	other->size = 0;
	if (buffer_join(other, { key.data, end }, { block.data, doubled ? 0 : block.size }, rest) < 0)
		return KERNEL_UNIQUE;
	return doubled ? KERNEL_DOUBLED : KERNEL_SINGLE;
}

/* Stops once the code is longer than it should be, so a small blob cannot keep us busy. */
static int digest_compressed(const struct kernel *kernel, MD5_CTX *md5, struct error *err)
{
	bz_stream stream = { .next_in = (char *)kernel->blob.data, .avail_in = (unsigned)kernel->blob.size };
	int status = BZ2_bzDecompressInit(&stream, 0, 0);
	uint8_t piece[32 << 10];
	uint64_t size = 0;

	while (status == BZ_OK && size <= kernel->uncompressed_size) {
		stream.next_out = (char *)piece;
		stream.avail_out = sizeof piece;
		status = BZ2_bzDecompress(&stream);
		if (status == BZ_OK && stream.avail_out)
			status = BZ_UNEXPECTED_EOF;
		MD5Update(md5, piece, sizeof piece - stream.avail_out);
		size += sizeof piece - stream.avail_out;
	}
	BZ2_bzDecompressEnd(&stream);
	if (status == BZ_MEM_ERROR)
		return error_errno(err, ENOMEM, "cannot decompress it");
	if (status < 0)
		return error_set(err, EBADMSG, "its code cannot be decompressed");
	if (size != kernel->uncompressed_size)
		return error_set(err, EBADMSG, "its code has the wrong length");
	return 0;
}

int kernel_verify(const struct kernel *kernel, struct error *err)
{
	uint8_t digest[MD5_DIGEST_LENGTH];
	char hash[KERNEL_HASH_SIZE + 1];
	MD5_CTX md5;

	MD5Init(&md5);
	if (!kernel->uncompressed_size)
		MD5Update(&md5, kernel->blob.data, kernel->blob.size);
	else if (digest_compressed(kernel, &md5, err) < 0)
		return -1;
	MD5Final(digest, &md5);
	text_hex(hash, digest, sizeof digest);
	return bytes_equal(bytes_of(hash), kernel->hash) ? 0 : error_set(err, EBADMSG, "its code has the wrong MD5");
}
