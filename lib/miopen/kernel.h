/* miopen/kernel.h: a record of FILE_KERNELS as the columns of a row of kern_db. */
#pragma once
#include "miopen/record.h"

enum {
	KERNEL_HASH_SIZE = 32,
	KERNEL_VALUE_HEAD = 8 + KERNEL_HASH_SIZE
};

struct kernel {
	struct bytes name, arguments, blob;
	struct bytes hash;	    /* the MD5 of the uncompressed code, in lower-case hexadecimal */
	uint64_t uncompressed_size; /* 0 if the blob is not compressed */
};

/* Both give what is wrong with the kernel's shape and sizes, or NULL. Neither looks into the blob. */
const char *kernel_fault(const struct kernel *kernel);
const char *kernel_from_record(const struct record *record, struct kernel *kernel);

/* Replaces the content of `storage`, into which the record then points. Returns -1 when memory runs out. */
int kernel_to_record(const struct kernel *kernel, struct buffer *storage, struct record *record);

/* Checks the code's length and MD5. Fails with EBADMSG and the cause, or with ENOMEM. */
int kernel_verify(const struct kernel *kernel, struct error *err);
