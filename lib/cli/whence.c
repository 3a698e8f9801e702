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

void whence_explain(struct whence *whence, const struct invocation *invocation, const struct store *store)
{
	const struct group *group = store->shared ? getgrgid(store->group) : NULL;

	explain_source(whence, &invocation->settings);
	explain_template(whence, invocation);
	text_copy(whence->group, sizeof whence->group, group ? group->gr_name : "");
	if (store->shared && !group)
		text_format(whence->group, sizeof whence->group, "%u", (unsigned)store->group);
	text_append(whence->text, sizeof whence->text, "; %s%s%s", store->shared ? "shared with group " : "private",
		    whence->group, store->world_readable ? ", but readable by all" : "");
}
