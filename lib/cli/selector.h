/* cli/selector.h: which entries `forget` means. All that is set must fit. */
#pragma once
#include "store/entry.h"

struct selector {
	const char *kernel, *key; /* shell patterns, or NULL */
	const char *kind;	  /* a kind's `word`, or NULL */
	uint64_t job;		  /* 0 for any */
	bool by_user;
	uint32_t uid;
};

/* Both take what people type, and fail with EINVAL. */
int selector_set_job(struct selector *selector, const char *text, struct error *err);
int selector_set_user(struct selector *selector, const char *text, struct error *err);

bool selector_matches(const struct selector *selector, enum file_kind kind, const struct entry *entry);
