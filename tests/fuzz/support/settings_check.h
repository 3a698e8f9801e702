#pragma once
#include "util/settings.h"

/* Aborts unless the settings survive the way that the plugin passes them to the helper. */
void check_round_trip(const struct settings *settings);
