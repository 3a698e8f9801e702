#include "cli/selector.h"

#include <errno.h>
#include <fnmatch.h>
#include <pwd.h>

#include "cli/show.h"
#include "util/text.h"

int selector_set_job(struct selector *selector, const char *text, struct error *err)
{
	if (text_to_number(text, &selector->job) && selector->job)
		return 0;
	return error_set(err, EINVAL,
			 "--job takes one job's number as status shows it, not \"%s\" (for an array's task, sacct -o "
			 "JobIDRaw tells it)",
			 text);
}

int selector_set_user(struct selector *selector, const char *text, struct error *err)
{
	const struct passwd *account = getpwnam(text);
	uint64_t uid = account ? account->pw_uid : 0;

	if (!account && (!text_to_number(text, &uid) || uid > UINT32_MAX))
		return error_set(err, EINVAL, "there is no user \"%s\"; give a name or a uid", text);
	selector->by_user = true;
	selector->uid = (uint32_t)uid;
	return 0;
}

/* A pasted key fits itself, whatever characters it has. */
static bool fits(const char *pattern, const char *text)
{
	return !strcmp(pattern, text) || !fnmatch(pattern, text, 0);
}

static bool fits_key(const char *pattern, enum file_kind kind, struct bytes key)
{
	static char head[RECORD_MAX_KEY + 1];
	const char *whole = show_key(kind, key);

	if (fits(pattern, whole))
		return true;
	/* A kernel's name without its arguments, or a tuning's problem without its solver. */
	text_format(head, sizeof head, "%.*s", (int)strcspn(whole, " "), whole);
	if (fits(pattern, head))
		return true;
	/* MIOpen's messages name a kernel by its source file. */
	if (!kind_traits(kind)->holds_kernels || !text_ends_with(head, ".o"))
		return false;
	head[strlen(head) - strlen(".o")] = '\0';
	return fits(pattern, head);
}

bool selector_matches(const struct selector *selector, enum file_kind kind, const struct entry *entry)
{
	return (!selector->job || entry->origin.job == selector->job) &&
	       (!selector->by_user || entry->origin.uid == selector->uid) &&
	       (!selector->kind || !strcmp(selector->kind, kind_traits(kind)->word)) &&
	       (!selector->kernel ||
		(kind_traits(kind)->holds_kernels && fits_key(selector->kernel, kind, entry->record.key))) &&
	       (!selector->key || fits_key(selector->key, kind, entry->record.key));
}
