/* cli/doctor/findings.h: what `doctor` found, each with its remedy. It holds no pointer, so a child can fill one in. */
#pragma once
#include "util/json.h"

enum level {
	LEVEL_OK,
	LEVEL_NOTE,
	LEVEL_WARNING, /* the cache works, but not as well as it could */
	LEVEL_FAULT,
};

struct finding {
	enum level level;
	char check[16];
	char text[1024], remedy[512];
	bool foreign; /* MIOpen would meet it with any cache, or with none */
};

/* Starts as all zeroes. */
struct findings {
	struct finding items[96];
	unsigned count;
	unsigned of_level[LEVEL_FAULT + 1]; /* also those that found no room */
};

/* A text that is there already is not added again. The result is never NULL, so a remedy can always follow. */
struct finding *findings_add(struct findings *findings, enum level level, const char *check, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
void findings_remedy(struct finding *finding, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds an error, whose words after the last "; " are the remedy. `remedy` serves for one that has none. */
void findings_add_error(struct findings *findings, enum level level, const char *check, const char *text,
			const char *remedy);
void findings_merge(struct findings *findings, const struct findings *others);

void findings_print(const struct findings *findings);
void findings_print_json(const struct findings *findings, struct json *json);
