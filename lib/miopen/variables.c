#include "miopen/variables.h"

#include <strings.h>
#include <xxhash.h>

#include <unistd.h>

const char *variables_next(struct bytes *rest)
{
	const uint8_t *start = rest->data, *end = rest->size ? memchr(start, '\0', rest->size) : NULL;

	if (!end)
		return NULL;
	*rest = (struct bytes){ end + 1, rest->size - (size_t)(end + 1 - start) };
	return (const char *)start;
}

const char *variables_get(struct bytes environment, const char *name)
{
	const size_t size = strlen(name);

	for (const char *variable; (variable = variables_next(&environment));)
		if (!strncmp(variable, name, size) && variable[size] == '=')
			return variable + size + 1;
	return NULL;
}

int variables_own(struct buffer *environment)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (buffer_append(environment, *variable, strlen(*variable) + 1) < 0)
			return -1;
	return 0;
}
