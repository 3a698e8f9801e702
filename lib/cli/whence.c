#include "cli/whence.h"

#include <grp.h>

#include "util/settings_text.h"
#include "util/text.h"

static void explain_source(struct whence *whence, const struct settings *settings)
{
	switch (settings->source[KEY_STORE]) {
	case FROM_DEFAULT:
		whence->source = "default";
		text_copy(whence->text, sizeof whence->text, "the default");
		break;
	case FROM_VARIABLE:
		whence->source = "variable";
		text_copy(whence->text, sizeof whence->text, "set in " OPTIONS_VARIABLE);
		break;
	case FROM_STEP:
		whence->source = "step";
		text_copy(whence->text, sizeof whence->text, "this step's");
		break;
	case FROM_OPTION:
		whence->source = "option";
		text_copy(whence->text, sizeof whence->text, "set by --store");
		break;
	default:
		whence->source = "config";
		text_format(whence->text, sizeof whence->text, "set in %s", settings->config);
	}
}

static void explain_template(struct whence *whence, const struct invocation *invocation)
{
	const char *list = invocation->settings.store;
	char next[PATH_MAX], path[PATH_MAX];
	struct error err;

	template_next(&list, whence->template);
	while (template_next(&list, next)) {
		cleanup_store struct store store = STORE_CLOSED;

		if (store_locate(&store, whence->template, &invocation->context, &err) == 0)
			return;
		const bool known = template_expand(whence->template, &invocation->context, path, &err) == 0;
		text_append(whence->text, sizeof whence->text, "; %s %s", known ? path : whence->template,
			    known ? "is out of reach" : "needs --account or --partition");
		text_copy(whence->template, sizeof whence->template, next);
	}
}

static void explain_sharing(struct whence *whence, const struct store *store)
{
	const struct rights *rights = &store->rights;
	const char *separator = "; shared by an ACL with ";

	*whence->group = '\0';
	if (store->sharing == SHARING_PRIVATE)
		text_append(whence->text, sizeof whence->text, "; private");
	if (store->sharing == SHARING_GROUP) {
		const struct group *group = getgrgid(rights->group);

		if (group)
			text_copy(whence->group, sizeof whence->group, group->gr_name);
		else
			text_format(whence->group, sizeof whence->group, "%u", (unsigned)rights->group);
		text_append(whence->text, sizeof whence->text, "; shared with group %s", whence->group);
	}
	for (size_t i = 0; store->sharing == SHARING_ACL && i < rights->count; i++) {
		if (!rights->parties[i].writes)
			continue;
		text_append(whence->text, sizeof whence->text, "%s%s", separator,
			    rights_name(&rights->parties[i]).text);
		separator = ", ";
	}
	if (store->world_readable)
		text_append(whence->text, sizeof whence->text, ", but readable by all");
}

void whence_explain(struct whence *whence, const struct invocation *invocation, const struct store *store)
{
	explain_source(whence, &invocation->settings);
	explain_template(whence, invocation);
	explain_sharing(whence, store);
}
