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
	char *copy = strdup(name);

	if (copy && array_push(names, copy))
		return 0;
	free(copy);
	return -1;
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
	size_t kept = 0;

	array_sort(names, compare_names);
	array_for_each(item, names) {
		if (kept && !strcmp(names->items[kept - 1], *item))
			free(*item);
		else
			names->items[kept++] = *item;
	}
	names->count = kept;
}

bool names_contain_sorted(const struct names *names, const char *name)
{
	return names->count && bsearch(&name, names->items, names->count, sizeof *names->items, compare_names);
}

void names_keep(struct names *names, bool (*keeps)(const char *name, const void *context), const void *context)
{
	size_t kept = 0;

	array_for_each(item, names) {
		if (keeps(*item, context))
			names->items[kept++] = *item;
		else
			free(*item);
	}
	names->count = kept;
}

void names_free(struct names *names)
{
	array_for_each(item, names)
		free(*item);
	free(names->items);
	*names = (struct names){ 0 };
}
