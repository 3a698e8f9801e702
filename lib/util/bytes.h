/* util/bytes.h: borrowed byte strings, growing buffers and numbers in either byte order. */
#pragma once
#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
	const uint8_t *data; /* may be NULL if `size` is 0 */
	size_t size;
};

/* Starts as all zeroes. */
struct buffer {
	uint8_t *data;
	size_t size, capacity;
};

/* The order of memcmp(), with a prefix first. */
int bytes_compare(struct bytes a, struct bytes b);

/* Both return -1, and leave the buffer as it was, when memory runs out. buffer_reserve() makes room for `more`. */
int buffer_reserve(struct buffer *buffer, size_t more);
int buffer_append(struct buffer *buffer, const void *data, size_t size);

/* Appends any number of `struct bytes`. When memory runs out it returns -1, and may have appended some. */
#define buffer_join(buffer, ...) \
	buffer_append_all(buffer, (struct bytes[]){ __VA_ARGS__ }, \
			  sizeof((struct bytes[]){ __VA_ARGS__ }) / sizeof(struct bytes))
int buffer_append_all(struct buffer *buffer, const struct bytes *parts, size_t count);

void buffer_free(struct buffer *buffer);

#define BYTES_NUL ((struct bytes){ (const uint8_t *)"", 1 })

static inline struct bytes bytes_of(const char *text)
{
	return (struct bytes){ (const uint8_t *)text, strlen(text) };
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
	return (struct bytes){ buffer->data, buffer->size };
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && !bytes_compare(a, b);
}

static inline bool bytes_start_with(struct bytes text, struct bytes start)
{
	return text.size >= start.size && (!start.size || !memcmp(text.data, start.data, start.size));
}

/* What follows the first `size` bytes, which must be there. */
static inline struct bytes bytes_after(struct bytes text, size_t size)
{
	return (struct bytes){ text.data + size, text.size - size };
}

static inline uint32_t get_le32(const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof value);
	return le32toh(value);
}

static inline uint64_t get_le64(const uint8_t *at)
{
	uint64_t value;

	memcpy(&value, at, sizeof value);
	return le64toh(value);
}

static inline void put_le32(uint8_t *at, uint32_t value)
{
	value = htole32(value);
	memcpy(at, &value, sizeof value);
}

static inline void put_le64(uint8_t *at, uint64_t value)
{
	value = htole64(value);
	memcpy(at, &value, sizeof value);
}

static inline uint16_t get_be16(const uint8_t *at)
{
	return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t get_be32(const uint8_t *at)
{
	return (uint32_t)get_be16(at) << 16 | get_be16(at + 2);
}
