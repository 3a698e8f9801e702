#include "settings_check.h"

#include <stdlib.h>
#include <string.h>

void check_round_trip(const struct settings *settings)
{
	static struct settings copy;
	char sent[PATH_MAX], received[PATH_MAX];
	struct error err;

	for (enum key key = 0; key < KEY_COUNT; key++) {
		settings_format(settings, key, sent);
		if (settings_set(&copy, key, sent, FROM_OPTION, NULL, &err) < 0)
			abort();
		settings_format(&copy, key, received);
		if (strcmp(sent, received) != 0)
			abort();
	}
}
