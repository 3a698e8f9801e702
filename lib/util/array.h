/* util/array.h: growing arrays of any type, and of strings. They start as all zeroes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

/* Adds a zeroed item and yields its address, or NULL when memory runs out. Earlier addresses become invalid. */
#define array_add(array) \
	((__typeof__((array)->items))array_grow(&(array)->items, &(array)->count, &(array)->capacity, \
						sizeof(__typeof__(*(array)->items))))

/* Likewise adds a copy of the item. */
#define array_push(array, ...) \
	({ \
		__typeof__((array)->items) pushed_ = array_add(array); \
		if (pushed_) \
			*pushed_ = (__VA_ARGS__); \
		pushed_; \
	})

/* qsort() may not be given NULL. */
#define array_sort(array, compare) \
	((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) : (void)0)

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

/* Also drops repeats, which the listing of a changing directory may have. */
void names_sort(struct names *names);
bool names_contain_sorted(const struct names *names, const char *name);

/* Keeps those that `keeps` takes, in their order. */
void names_keep(struct names *names, bool (*keeps)(const char *name, const void *context), const void *context);
void names_free(struct names *names);
