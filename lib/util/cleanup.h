/* util/cleanup.h: releases resources when their variable goes out of scope. */
#pragma once
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define cleanup(function) __attribute__((cleanup(function)))
#define cleanup_close cleanup(close_fd)
/* For a descriptor that is only held. */
#define cleanup_unlock cleanup(close_fd) __attribute__((unused))
#define cleanup_free cleanup(free_pointer)
#define cleanup_fclose cleanup(close_stream)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Keeps errno, so that a function can fail with it after its descriptors are closed. */
static inline void close_fd(int *fd)
{
	const int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

static inline int take_fd(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}
