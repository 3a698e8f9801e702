/* Numbers on the command lines and the input of test programs. */
#pragma once
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static inline int number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0 || value > 100000000)
		errx(2, "not a number from 0 to 100000000: %s", text);
	return (int)value;
}

/* Reads "FIRST COUNT" from the standard input. Returns false at its end. */
static inline bool read_shapes(int *first, int *count)
{
	char words[2][16];
	const int read = scanf("%15s %15s", words[0], words[1]);

	if (read == EOF)
		return false;
	if (read != 2)
		errx(2, "expected FIRST COUNT");
	*first = number(words[0]);
	*count = number(words[1]);
	return true;
}
