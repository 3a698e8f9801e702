/* util/error.h: a failure in words, with the errno that callers may branch on. */
#pragma once
#include <stdbool.h>

struct error {
	int code;
	char text[768];
	bool refusal; /* our own verdict, which trying again will not change; any code can also come from a file system
		       */
};

/* Both return -1. error_set() takes the text as it is; error_errno() adds ": " and the meaning of `code`. */
int error_set(struct error *err, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));
int error_errno(struct error *err, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* As error_set(), for a refusal. */
int error_refuse(struct error *err, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Puts some context and ": " before the text. Returns -1. */
int error_wrap(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The result of looking for something, or for the next one. */
enum lookup {
	LOOKUP_FAILED = -1, /* the error is set */
	LOOKUP_NONE,
	LOOKUP_FOUND
};

/* The result of checking something that may be damaged or cut short. */
enum verdict {
	VERDICT_FAILED = -1, /* it could not be checked, and the error is set */
	VERDICT_UNSOUND,
	VERDICT_SOUND
};

/* What a visitor returns where it may end a walk early. */
enum visit {
	VISIT_FAILED = -1, /* the error is set */
	VISIT_MORE,
	VISIT_STOP
};

/* Of work that is done in parts. */
enum extent {
	EXTENT_FAILED = -1, /* the error is set */
	EXTENT_SOME,
	EXTENT_ALL
};