#include "store/account.h"

#include <ctype.h>
#include <strings.h>

#include "util/text.h"

static bool expand_in_case(const char *template, const struct template_context *context, int (*convert)(int),
			   char path[PATH_MAX])
{
	struct template_context converted = *context;
	struct error ignored;

	for (char *at = converted.account; *at; at++)
		*at = (char)convert((unsigned char)*at);
	return template_expand(template, &converted, path, &ignored) == 0;
}

/* Any other fault must not lead to another spelling, or it would split a project's store. */
static bool is_absence(int code)
{
	return code == ENOENT || code == EACCES;
}

/* Respells `part`, the last of `path`. */
static int search_listing(char *path, char *part, struct error *err)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir parent = DIR_CLOSED;
	char parent_path[PATH_MAX];

	text_format(parent_path, sizeof parent_path, "%.*s", (int)(part - path), path);
	if (dir_open(&parent, parent_path, err) < 0 || dir_list(&parent, &names, err) < 0)
		return is_absence(err->code) ? 0 : -1;
	names_sort(&names);
	array_for_each(name, &names) {
		if (!strcasecmp(*name, part)) {
			memcpy(part, *name, strlen(part));
			break;
		}
	}
	return 0;
}

/* `path` ends with the part in question, which begins at `start`. */
static int respell(char *path, size_t start, const char *upper, const char *lower, struct error *err)
{
	const size_t length = strlen(path + start);
	char given[PATH_MAX];
	struct stat status;

	text_copy(given, sizeof given, path);
	const char *const spellings[] = { given, upper, lower };
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		if (i && !memcmp(spellings[i] + start, given + start, length))
			continue;
		memcpy(path + start, spellings[i] + start, length);
		if (stat(path, &status) == 0)
			return 0;
		if (!is_absence(errno))
			return error_errno(err, errno, "cannot reach %s", path);
	}
	memcpy(path + start, given + start, length);
	return search_listing(path, path + start, err);
}

int account_expand(const char *template, const struct template_context *context, char path[PATH_MAX], struct error *err)
{
	char upper[PATH_MAX], lower[PATH_MAX];

	if (template_expand(template, context, path, err) < 0)
		return -1;
	if (!expand_in_case(template, context, toupper, upper) || !expand_in_case(template, context, tolower, lower))
		return 0;
	for (size_t start = 1, end; path[start - 1]; start = end + 1) {
		end = start + strcspn(path + start, "/");
		if (!memcmp(upper + start, lower + start, end - start))
			continue;

		const char after = path[end];
		path[end] = '\0';
		const int result = respell(path, start, upper, lower, err);
		path[end] = after;
		if (result < 0)
			return -1;
	}
	return 0;
}
