/* The option's value and the plugin's arguments. What is accepted must reach the helper unchanged. */
#include <stdlib.h>
#include <string.h>

#include "support/settings_check.h"
#include "util/cleanup.h"
#include "util/settings_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct settings settings, site;
	cleanup_free char *text = strndup((const char *)data, size);
	char *arguments[64], *rest;
	struct error err;
	int count = 0;

	settings_init(&site);
	settings = site;
	if (settings_apply_option(&settings, text, FROM_OPTION, &site, &err) == 0)
		check_round_trip(&settings);
	for (enum key key = KEY_FIRST_SITE; key < KEY_COUNT; key++)
		if (settings.source[key] != FROM_DEFAULT)
			abort();

	for (char *word = strtok_r(text, " ", &rest); word && count < 64; word = strtok_r(NULL, " ", &rest))
		arguments[count++] = word;
	if (settings_apply_arguments(&site, count, arguments, &err) == 0)
		check_round_trip(&site);
	return 0;
}
