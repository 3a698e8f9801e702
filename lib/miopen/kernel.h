/* miopen/kernel.h: a record of FILE_KERNELS as the columns of a row of kern_db. */
#pragma once
#include "miopen/record.h"

enum {
	KERNEL_HASH_SIZE = 32,
	KERNEL_VALUE_HEAD = 8 + KERNEL_HASH_SIZE
};

/* As MIOpen makes it. */
#define KERNEL_SCHEMA \
	"CREATE TABLE IF NOT EXISTS `kern_db` (`id` INTEGER PRIMARY KEY ASC,`kernel_name` TEXT NOT NULL," \
	"`kernel_args` TEXT NOT NULL,`kernel_blob` BLOB NOT NULL,`kernel_hash` TEXT NOT NULL," \
	"`uncompressed_size` INT NOT NULL);" \
	"CREATE UNIQUE INDEX IF NOT EXISTS `idx_kern_db` ON kern_db(kernel_name, kernel_args);"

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

/* A search compiles a kernel with a block of -DMIOPEN_USE_* options once. A process that finds the record instead asks
 * for it with that block twice in a row, since ProblemDescription::SetupFloats() appends it at each call. Defining a
 * macro again with the same value changes nothing, so both keys name one compile. */
enum kernel_form {
	KERNEL_UNIQUE, /* it has no other key that we can vouch for */
	KERNEL_SINGLE,
	KERNEL_DOUBLED,
};

/* Tells a key's form, and for the last two replaces the content of `other` with the key of the other form. */
enum kernel_form kernel_other_key(struct bytes key, struct buffer *other);

/* Checks the code's length and MD5. Fails with EBADMSG and the cause, or with ENOMEM. */
int kernel_verify(const struct kernel *kernel, struct error *err);
