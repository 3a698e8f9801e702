#include "util/bytes.h"

#include <errno.h>
#include <stdlib.h>

int bytes_compare(struct bytes a, struct bytes b)
{
	const size_t common = a.size < b.size ? a.size : b.size;
	const int order = common ? memcmp(a.data, b.data, common) : 0;

	return order ? order : (a.size > b.size) - (a.size < b.size);
}

int buffer_reserve(struct buffer *buffer, size_t more)
{
	if (buffer->data && more <= buffer->capacity - buffer->size)
		return 0;
	if (more > SIZE_MAX / 4 - buffer->size) {
		errno = ENOMEM;
		return -1;
	}
	const size_t needed = buffer->size + more, grown = buffer->capacity + buffer->capacity / 2 + 64;
	const size_t capacity = needed > grown ? needed : grown;
	uint8_t *data = realloc(buffer->data, capacity);
	if (!data)
		return -1;
	buffer->data = data;
	buffer->capacity = capacity;
	return 0;
}

int buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	if (buffer_reserve(buffer, size) < 0)
		return -1;
	if (size)
		memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
	return 0;
}

int buffer_append_all(struct buffer *buffer, const struct bytes *parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (buffer_append(buffer, parts[i].data, parts[i].size) < 0)
			return -1;
	return 0;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
