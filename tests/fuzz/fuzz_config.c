/* miopen-cache.conf, and the templates in it. */
#include <stdlib.h>
#include <string.h>

#include "support/settings_check.h"
#include "util/settings_text.h"
#include "util/template.h"

static void expand_all(const char *list)
{
	static const struct template_context context = { "p42", "alice", "users", "", "7", "/home/alice", "/jobs" };
	char template[PATH_MAX], path[PATH_MAX];
	struct error err;

	while (template_next(&list, template))
		if (template_expand(template, &context, path, &err) == 0 && (*path != '/' || strstr(path, "//")))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct settings settings;
	cleanup_free char *text = calloc(1, size + 1);
	struct error err;

	memcpy(text, data, size);
	settings_init(&settings);
	if (settings_apply_lines(&settings, text, size, "fuzz.conf", &err) < 0)
		return 0;
	check_round_trip(&settings);
	expand_all(settings.store);
	expand_all(settings.local);
	return 0;
}
