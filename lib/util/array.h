/* util/array.h: growing arrays of any type, and of strings. They start as all zeroes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define ARRAY(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

/* Adds a zeroed item and yields its address, or NULL when memory runs out. Earlier addresses become invalid. */
#define array_add(array) \
	((__typeof__((array)->items))array_grow(&(array)->items, &(array)->count, &(array)->capacity, \
						sizeof(__typeof__(*(array)->items))))

#define array_for_each(item, array) \
	for (__typeof__(*(array)->items) *(item) = (array)->items; (item) && (item) < (array)->items + (array)->count; \
	     (item)++)

void *array_grow(void *items, size_t *count, size_t *capacity, size_t item_size);

struct names {
	char **items;
	size_t count, capacity;
};

/* Both copy the name, and return -1 when memory runs out. */
int names_add(struct names *names, const char *name);
int names_add_once(struct names *names, const char *name);
bool names_contain(const struct names *names, const char *name);
void names_sort(struct names *names);
void names_free(struct names *names);
