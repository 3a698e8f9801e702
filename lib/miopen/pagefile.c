#include "miopen/pagefile.h"

#include "miopen/dbfile.h"

/* The most that SQLite opens, as it is usually built. */
enum {
	MAX_PAGES = (1 << 30) - 1
};

void pagefile_init(struct pagefile *file, int fd, uint32_t page_size, uint32_t reserved)
{
	*file = (struct pagefile){ .fd = fd, .page_size = page_size, .count = reserved };
}

uint8_t *pagefile_take(struct pagefile *file)
{
	uint8_t *page = file->spare;

	if (page) {
		memcpy(&file->spare, page, sizeof file->spare);
		return page;
	}
	uint8_t **buffer = array_add(&file->buffers);
	return buffer ? *buffer = aligned_alloc(64, file->page_size) : NULL;
}

uint32_t pagefile_after(const struct pagefile *file, uint32_t number)
{
	return number + 1 + ((uint64_t)number * file->page_size == DBFILE_LOCK_OFFSET);
}

int pagefile_append(struct pagefile *file, uint8_t *page)
{
	const uint32_t number = pagefile_after(file, file->count);

	if (number > MAX_PAGES) {
		errno = EFBIG;
		return -1;
	}
	if ((file->queued == PAGEFILE_BATCH || number != file->count + 1) && pagefile_flush(file) < 0)
		return -1;
	file->queue[file->queued++] = (struct iovec){ page, file->page_size };
	file->count = number;
	return 0;
}

int pagefile_flush(struct pagefile *file)
{
	const size_t size = file->page_size;
	const uint64_t offset = (uint64_t)(file->count - (uint32_t)file->queued) * size;
	const ssize_t written = pwritev(file->fd, file->queue, file->queued, (off_t)offset);

	/* What a failed or short write left is written page by page, which also finds the cause. */
	for (size_t i = written > 0 ? (size_t)written / size : 0; i < (size_t)file->queued; i++)
		if (fs_write_at(file->fd, file->queue[i].iov_base, size, offset + i * size) < 0)
			return -1;
	while (file->queued) {
		uint8_t *page = file->queue[--file->queued].iov_base;

		memcpy(page, &file->spare, sizeof file->spare);
		file->spare = page;
	}
	return 0;
}

int pagefile_write(const struct pagefile *file, uint32_t number, const uint8_t *page)
{
	return fs_write_at(file->fd, page, file->page_size, (uint64_t)(number - 1) * file->page_size);
}

void pagefile_free(struct pagefile *file)
{
	array_for_each(buffer, &file->buffers)
		free(*buffer);
	free(file->buffers.items);
	*file = (struct pagefile){ .fd = -1 };
}
