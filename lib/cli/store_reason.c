#include "cli/store_reason.h"

#include <grp.h>

#include "util/settings_text.h"
#include "util/text.h"

static void explain_source(struct store_reason *reason, const struct settings *settings)
{
	switch (settings->source[KEY_STORE]) {
	case FROM_DEFAULT:
		reason->source = "default";
		text_copy(reason->text, sizeof reason->text, "the default");
		break;
	case FROM_VARIABLE:
		reason->source = "variable";
		text_copy(reason->text, sizeof reason->text, "set in " OPTIONS_VARIABLE);
		break;
	case FROM_STEP:
		reason->source = "step";
		text_copy(reason->text, sizeof reason->text, "this step's");
		break;
	case FROM_OPTION:
		reason->source = "option";
		text_copy(reason->text, sizeof reason->text, "set by --store");
		break;
	default:
		reason->source = "config";
		text_format(reason->text, sizeof reason->text, "set in %s", settings->config);
	}
}

static void explain_template(struct store_reason *reason, const struct invocation *invocation)
{
	const char *list = invocation->settings.store;
	char next[PATH_MAX], path[PATH_MAX];
	struct error err;

	template_next(&list, reason->template);
	while (template_next(&list, next)) {
		cleanup_store struct store store = STORE_CLOSED;

		if (store_locate(&store, reason->template, &invocation->context, &err) == 0)
			return;
		const bool known = template_expand(reason->template, &invocation->context, path, &err) == 0;
		text_append(reason->text, sizeof reason->text, "; %s %s", known ? path : reason->template,
			    known ? "is out of reach" : "needs --account or --partition");
		text_copy(reason->template, sizeof reason->template, next);
	}
}

static void explain_sharing(struct store_reason *reason, const struct store *store)
{
	const struct rights *rights = &store->rights;
	const char *separator = "; shared by an ACL with ";

	*reason->group = '\0';
	if (store->sharing == SHARING_PRIVATE)
		text_append(reason->text, sizeof reason->text, "; private");
	if (store->sharing == SHARING_GROUP) {
		const struct group *group = getgrgid(rights->group);

		if (group)
			text_copy(reason->group, sizeof reason->group, group->gr_name);
		else
			text_format(reason->group, sizeof reason->group, "%u", (unsigned)rights->group);
		text_append(reason->text, sizeof reason->text, "; shared with group %s", reason->group);
	}
	for (size_t i = 0; store->sharing == SHARING_ACL && i < rights->count; i++) {
		if (!rights->parties[i].writes)
			continue;
		text_append(reason->text, sizeof reason->text, "%s%s", separator,
			    rights_name(&rights->parties[i]).text);
		separator = ", ";
	}
	if (store->world_readable)
		text_append(reason->text, sizeof reason->text, ", but readable by all");
}

void store_reason_explain(struct store_reason *reason, const struct invocation *invocation, const struct store *store)
{
	explain_source(reason, &invocation->settings);
	explain_template(reason, invocation);
	explain_sharing(reason, store);
}
