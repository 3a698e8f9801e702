/* util/text.h: strings in buffers of a fixed size, and text for people. Needs libc alone. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These always end the string, and return false if it had to be cut. */
bool text_copy(char *buffer, size_t size, const char *text);
bool text_format(char *buffer, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));
bool text_append(char *buffer, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Whether `path` is `directory` or lies below it, going by the spelling alone. */
bool text_is_below(const char *path, const char *directory);

/* Reads a whole string as a decimal number. */
bool text_to_number(const char *text, uint64_t *number);

/* Writes 2 * `size` lower-case digits and a NUL. */
void text_hex(char *digits, const void *bytes, size_t size);

/* The length of the UTF-8 character at `text`, or 0 if the bytes are none. */
size_t text_character_length(const char *text);

/* Replaces control characters and broken UTF-8 with '?', so that a terminal shows the text and obeys none of it. */
void text_make_printable(char *text);

/* "0", "512", "1.3K", "212M": powers of 1024. Use it at once: text_size(bytes).text. */
struct short_text {
	char text[64];
};
struct short_text text_size(uint64_t bytes);

/* "1 kernel", "2 kernels". */
struct short_text text_count(uint64_t count, const char *noun);

/* How many insertions, deletions, changes and swaps of neighbours turn `a` into `b`, in any letter case. */
unsigned text_distance(const char *a, const char *b);

/* Writes "miopen-cache: ", the text made printable, and a newline to standard error, in one write. */
void text_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
