/* miopen/pagefile.h: appends the pages of a new SQLite database to a file, in batches. Fails with errno set. */
#pragma once
#include <stdint.h>
#include <sys/uio.h>

#include "util/array.h"

/* Small enough for a batch to be in the processor's cache still when the kernel copies it. */
enum {
	PAGEFILE_BATCH = 8
};

struct pagefile {
	int fd;
	uint32_t page_size;
	uint32_t count; /* the number of the last page, written or queued */
	struct iovec queue[PAGEFILE_BATCH];
	int queued;
	ARRAY(uint8_t *) buffers; /* all that were ever made */
	uint8_t *spare;		  /* a list, linked through the buffers' first bytes */
};

/* The first `reserved` pages are left for pagefile_write(). */
void pagefile_init(struct pagefile *file, int fd, uint32_t page_size, uint32_t reserved);

/* Lends a buffer of one page, with any content, or returns NULL. */
uint8_t *pagefile_take(struct pagefile *file);

/* The number of the page that follows page `number`. */
uint32_t pagefile_after(const struct pagefile *file, uint32_t number);

/* Takes a buffer back as the next page, whose number is then `file->count`. */
int pagefile_append(struct pagefile *file, uint8_t *page);

int pagefile_flush(struct pagefile *file);

/* Writes one of the reserved pages at once. */
int pagefile_write(const struct pagefile *file, uint32_t number, const uint8_t *page);

/* Also frees the buffers that are lent. */
void pagefile_free(struct pagefile *file);
