/* cli/doctor/watch.h: looks among a process's descendants for those that have loaded libMIOpen. */
#pragma once
#include "cli/doctor/findings.h"
#include "transfer/identify.h"

enum {
	WATCH_MOST_LIBRARIES = 8
};

/* Starts as all zeroes but for `root`. */
struct watch {
	pid_t root;
	struct identify_request libraries[WATCH_MOST_LIBRARIES];
	size_t library_count;
	struct processes judged;
};

/* Checks the variables of each such process, once. */
void watch_look(struct watch *watch, struct findings *findings);

/* Tells which builds were seen, and frees the watch. Reading each library may take `patience_ms`. */
void watch_finish(struct watch *watch, struct findings *findings, int64_t patience_ms);
