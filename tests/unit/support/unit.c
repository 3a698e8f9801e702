#include "unit.h"

#include <stdlib.h>
#include <string.h>

int unit_make_dir(void **state)
{
	char path[] = "/tmp/unit-test.XXXXXX";
	struct dir *dir = malloc(sizeof *dir);
	struct error err;

	*state = dir;
	return dir && mkdtemp(path) ? dir_open(dir, path, &err) : -1;
}

int unit_remove_dir(void **state)
{
	struct dir *dir = *state;
	const int result = fs_remove_tree(AT_FDCWD, dir->path);

	dir_close(dir);
	free(dir);
	return result;
}

void unit_assert_contains(const char *text, const char *part, const char *file, int line)
{
	if (text && strstr(text, part))
		return;
	print_error("\"%s\" lacks \"%s\"\n", text ? text : "(null)", part);
	_fail(file, line);
}

void unit_write_file(const struct dir *dir, const char *name, const char *text)
{
	struct error err;

	assert_int_equal(fs_replace(dir, name, text, strlen(text), &err), 0);
}
