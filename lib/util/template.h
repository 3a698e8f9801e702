/* util/template.h: the path templates of the keys `store`, `seed`, `sysdb`, `library` and `local`. */
#pragma once
#include "util/fs.h"

/* An empty string is a value that is not known. */
struct template_context {
	char account[256];	  /* %a, without the site's suffix */
	char user[256];		  /* %u */
	char group[256];	  /* %g */
	char partition[256];	  /* %p */
	char job[32];		  /* %j */
	char home[PATH_MAX];	  /* %h, and ~ at the start */
	char directory[PATH_MAX]; /* where a relative path starts */
};

/* Copies the next template of a ':'-separated list and moves `*list` past it. Returns false at the end. */
bool template_next(const char **list, char template[PATH_MAX]);

/* Gives an absolute path with no doubled or final slash. A value that is not known is ENOENT. Touches no file. */
int template_expand(const char *template, const struct template_context *context, char path[PATH_MAX],
		    struct error *err);

/* Sets the user, group and, unless it is set, home of the calling process, from the account database. */
void template_identify(struct template_context *context);

/* Sets the account, less `suffix`. `account` may be NULL. */
void template_set_account(struct template_context *context, const char *account, const char *suffix);
