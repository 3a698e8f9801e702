/* Numbers on the command lines and the input of test programs. */
#pragma once
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static inline int number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0 || value > 100000000)
		errx(2, "not a number from 0 to 100000000: %s", text);
	return (int)value;
}

/* NAME=VALUE sets a variable, and "fork" runs a child that ends at once, as a data loader's does. */
static inline bool obey(char *word)
{
	char *value = strchr(word, '=');

	if (value) {
		*value = '\0';
		return setenv(word, value + 1, 1) == 0;
	}
	if (strcmp(word, "fork") != 0)
		return false;
	if (fork() == 0)
		_exit(0);
	return wait(NULL) > 0;
}

/* Reads "FIRST COUNT" from the standard input, and obeys any words before it. Returns false at its end. */
static inline bool read_shapes(int *first, int *count)
{
	char words[2][128];

	do {
		if (scanf("%127s", words[0]) == EOF)
			return false;
	} while (obey(words[0]));
	if (scanf("%127s", words[1]) != 1)
		errx(2, "expected FIRST COUNT");
	*first = number(words[0]);
	*count = number(words[1]);
	return true;
}
