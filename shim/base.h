/* base.h: the little of a C library that the shim needs. The real one may be glibc of any age or musl, and sanitizers
 * and tracers replace its functions, so the shim calls none but syscall() and dl_iterate_phdr(). */
#pragma once

#include "protocol/hello.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline void restore_errno(const int *saved)
{
	errno = *saved;
}

#define KEEP_ERRNO const int saved_errno __attribute__((cleanup(restore_errno), unused)) = errno

static inline size_t length_of(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

/* What follows `prefix` in `text`, or NULL if it starts otherwise. */
static inline const char *after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

static inline bool equal(const char *a, const char *b)
{
	return (a = after(a, b)) && !*a;
}

static inline bool contains(const char *text, const char *part)
{
	while (*text && !after(text, part))
		text++;
	return *text;
}

static inline bool ends_with(const char *text, const char *end)
{
	return length_of(text) >= length_of(end) && equal(text + length_of(text) - length_of(end), end);
}

static inline const char *base_name(const char *path)
{
	for (const char *at = path; *at; at++)
		path = *at == '/' ? at + 1 : path;
	return path;
}

/* The value in a word NAME=VALUE, or NULL if it has another name. */
static inline const char *value_of(const char *word, const char *name)
{
	return (word = after(word, name)) && *word == '=' ? word + 1 : NULL;
}

static inline const char *value_in(char *const *environment, const char *name)
{
	const char *value = NULL;

	while (!value && environment && *environment)
		value = value_of(*environment++, name);
	return value;
}

/* Copies the text and its NUL, and returns the place of that. */
static inline char *put(char *to, const char *text)
{
	while ((*to = *text++))
		to++;
	return to;
}

/* Joins strings in an array, and yields it. What does not fit leaves it empty, which names no file. */
#define JOIN(array, ...) join(array, sizeof(array), (const char *const[]){ __VA_ARGS__, NULL })

static inline char *join(char *buffer, size_t size, const char *const *parts)
{
	for (char *at = buffer; *parts; at = put(at, *parts++)) {
		if (length_of(*parts) >= size - (size_t)(at - buffer)) {
			*buffer = '\0';
			break;
		}
	}
	return buffer;
}

struct decimal {
	char text[24];
};

static inline const char *spell(struct decimal *decimal, unsigned long number)
{
	char *at = decimal->text + sizeof decimal->text - 1;

	*at = '\0';
	do
		*--at = (char)('0' + number % 10);
	while (number /= 10);
	return at;
}

static inline int open_at(int dir_fd, const char *path, int flags)
{
	return (int)syscall(SYS_openat, dir_fd, path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
}

static inline bool stat_at(int dir_fd, const char *path, struct stat *status)
{
	return !syscall(SYS_newfstatat, dir_fd, path, status, AT_EMPTY_PATH);
}

static inline void close_fd(const int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
}

#define CLOSING __attribute__((cleanup(close_fd)))

/* start.c: this library's entry in LD_PRELOAD, and the run directory that holds it. */
extern char shim_path[HELLO_PATH_SIZE], run_path[HELLO_PATH_SIZE];
