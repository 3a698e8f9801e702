#include "miopen/kernel.h"

#include <bzlib.h>
#include <errno.h>
#include <md5.h>

#include "miopen/textdb.h"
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
	if (buffer_append(storage, kernel->name.data, kernel->name.size) < 0 || buffer_append(storage, "", 1) < 0 ||
	    buffer_append(storage, kernel->arguments.data, kernel->arguments.size) < 0 ||
	    buffer_append(storage, size, sizeof size) < 0 ||
	    buffer_append(storage, kernel->hash.data, kernel->hash.size) < 0 ||
	    buffer_append(storage, kernel->blob.data, kernel->blob.size) < 0)
		return -1;
	record->key = (struct bytes){ storage->data, key_size };
	record->value = (struct bytes){ storage->data + key_size, storage->size - key_size };
	return 0;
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
