/* What every unit test needs: cmocka, and a directory of its own. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <endian.h>
#include <string.h>

#include "util/fs.h"

/* A test whose `*state` is a `struct dir` for a new, empty directory, removed afterwards. */
#define test_in_dir(test) cmocka_unit_test_setup_teardown(test, unit_make_dir, unit_remove_dir)

#define assert_contains(text, part) unit_assert_contains(text, part, __FILE__, __LINE__)

int unit_make_dir(void **state);
int unit_remove_dir(void **state);
void unit_assert_contains(const char *text, const char *part, const char *file, int line);
void unit_write_file(const struct dir *dir, const char *name, const char *text);

static inline void put_be32(uint8_t *at, uint32_t value)
{
	value = htobe32(value);
	memcpy(at, &value, sizeof value);
}
