/* util/json.h: writes JSON that is valid whatever bytes its strings hold. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "util/array.h"

/* Starts as all zeroes but for `stream`. */
struct json {
	FILE *stream;
	unsigned depth;
	bool needs_comma;
};

/* `name` is NULL in an array and at the top. `bracket` is one of "{[", and of "}]". */
void json_open(struct json *json, const char *name, char bracket);
void json_close(struct json *json, char bracket);

/* NULL is written as null, and a byte that is not UTF-8 as U+FFFD. */
void json_string(struct json *json, const char *name, const char *text);

/* Likewise, with null for an empty string too. */
void json_optional(struct json *json, const char *name, const char *text);
void json_strings(struct json *json, const char *name, const struct names *texts);
void json_number(struct json *json, const char *name, uint64_t number);
void json_bool(struct json *json, const char *name, bool value);
void json_null(struct json *json, const char *name);
