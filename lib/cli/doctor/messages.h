/* cli/doctor/messages.h: recognises MIOpen's known messages, and ours, in a program's output, in bounded memory. */
#pragma once
#include "cli/doctor/findings.h"
#include "util/bytes.h"

enum {
	MESSAGES_MOST_KINDS = 32
};

/* Starts as all zeroes. */
struct messages {
	uint64_t lines;
	char line[4096]; /* what has come of the current one, or of its current part if it is longer */
	size_t length;
	struct sighting {
		uint64_t count, first_line, last_line;
		char quotation[200];
	} seen[MESSAGES_MOST_KINDS];
};

/* Takes the output in pieces of any size. */
void messages_feed(struct messages *messages, struct bytes output);

/* Whether our report told of one. */
bool messages_have_program_without_shim(const struct messages *messages);

/* Ends the output, and adds a finding for each kind that was seen. Returns their number. */
unsigned messages_explain(struct messages *messages, struct findings *findings);
