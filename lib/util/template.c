#include "util/template.h"

#include <grp.h>
#include <pwd.h>
#include <strings.h>

#include "util/text.h"

bool template_next(const char **list, char template[PATH_MAX])
{
	*list += strspn(*list, ": \t");
	size_t length = strcspn(*list, ":");
	const char *start = *list;

	*list += length;
	while (length && strchr(" \t", start[length - 1]))
		length--;
	text_format(template, PATH_MAX, "%.*s", (int)length, start);
	return length > 0;
}

static const char *value_of(char letter, const struct template_context *context, const char **meaning)
{
	const struct {
		char letter;
		const char *value, *meaning;
	} values[] = {
		{ 'a', context->account, "account" },	  { 'u', context->user, "user name" },
		{ 'g', context->group, "group name" },	  { 'h', context->home, "home directory" },
		{ 'p', context->partition, "partition" }, { 'j', context->job, "job id" },
	};

	for (size_t i = 0; i < COUNT_OF(values); i++) {
		if (values[i].letter == letter) {
			*meaning = values[i].meaning;
			return values[i].value;
		}
	}
	return NULL;
}

/* Drops doubled and final slashes, and "." parts. */
static void tidy(char *path)
{
	char *to = path;

	for (const char *from = path; *from; from++) {
		if (from[0] == '/' && from[1] == '.' && (from[2] == '/' || !from[2]))
			from++;
		else if (from[0] != '/' || (from[1] && from[1] != '/'))
			*to++ = *from;
	}
	if (to == path)
		*to++ = '/';
	*to = '\0';
}

int template_expand(const char *template, const struct template_context *context, char path[PATH_MAX],
		    struct error *err)
{
	char expanded[PATH_MAX] = "";
	bool whole = true;

	for (const char *at = template; *at; at++) {
		const bool tilde = at == template && at[0] == '~' && (!at[1] || at[1] == '/');
		const char *meaning = NULL, *value = NULL;

		if (tilde)
			value = value_of('h', context, &meaning);
		else if (at[0] == '%' && at[1])
			value = value_of(*++at, context, &meaning);
		if (value && !*value)
			return error_set(err, ENOENT, "cannot use %s: the %s is not known", template, meaning);
		whole &= value ? text_append(expanded, sizeof expanded, "%s", value)
			       : text_append(expanded, sizeof expanded, "%c", *at);
	}
	if (*expanded != '/' && *context->directory != '/')
		return error_set(err, ENOENT, "cannot use %s: give an absolute path", template);
	if (!whole || !text_format(path, PATH_MAX, "%s/%s", *expanded == '/' ? "" : context->directory, expanded))
		return error_errno(err, ENAMETOOLONG, "cannot use %s", template);
	tidy(path);
	return 0;
}

void template_identify(struct template_context *context)
{
	const struct passwd *user = getpwuid(getuid());
	const struct group *group = getgrgid(getgid());

	if (user)
		text_copy(context->user, sizeof context->user, user->pw_name);
	if (user && !*context->home)
		text_copy(context->home, sizeof context->home, user->pw_dir);
	if (*context->home)
		tidy(context->home);
	if (group)
		text_copy(context->group, sizeof context->group, group->gr_name);
}

void template_set_account(struct template_context *context, const char *account, const char *suffix)
{
	text_copy(context->account, sizeof context->account, account ? account : "");

	const size_t length = strlen(context->account), suffix_length = strlen(suffix);
	if (length > suffix_length && !strcasecmp(context->account + length - suffix_length, suffix))
		context->account[length - suffix_length] = '\0';
}
