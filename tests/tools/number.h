/* Numbers on the command lines of test programs. */
#pragma once
#include <err.h>
#include <stdlib.h>

static inline int number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0 || value > 100000000)
		errx(2, "not a number from 0 to 100000000: %s", text);
	return (int)value;
}
