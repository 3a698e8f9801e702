#include "util/array.h"

#include <stdlib.h>
#include <string.h>

void *array_grow(void *items, size_t *count, size_t *capacity, size_t item_size)
{
	char *data;

	memcpy(&data, items, sizeof data);
	if (*count == *capacity) {
		const size_t grown = *capacity + *capacity / 2 + 8;

		data = reallocarray(data, grown, item_size);
		if (!data)
			return NULL;
		memcpy(items, &data, sizeof data);
		*capacity = grown;
	}
	return memset(data + (*count)++ * item_size, 0, item_size);
}

int names_add(struct names *names, const char *name)
{
	char *copy = strdup(name), **item = copy ? array_add(names) : NULL;

	if (!item) {
		free(copy);
		return -1;
	}
	*item = copy;
	return 0;
}

int names_add_once(struct names *names, const char *name)
{
	return names_contain(names, name) ? 0 : names_add(names, name);
}

bool names_contain(const struct names *names, const char *name)
{
	array_for_each(item, names)
		if (!strcmp(*item, name))
			return true;
	return false;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void names_sort(struct names *names)
{
	if (names->count)
		qsort(names->items, names->count, sizeof *names->items, compare_names);
}

void names_free(struct names *names)
{
	array_for_each(item, names)
		free(*item);
	free(names->items);
	*names = (struct names){ 0 };
}
