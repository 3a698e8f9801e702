/* transfer/collect.h: takes what is new in the tasks' cache files, checks it, and puts it in the outbox. It works on
 * the node alone, takes no lock and leaves nothing beside a file, so MIOpen may be using it. */
#pragma once
#include "node/report.h"
#include "node/rundir.h"
#include "transfer/ledger.h"

/* In work/: a line for each kernel that a warmed cache still had to compile, for report=verbose. */
#define COMPILED_FILE "compiled"

struct collect_source {
	const struct ledger *ledger;
	int fd;
	int cache_fd; /* -1 if the file has lost its name */
};

struct collect_request {
	const struct step *step;
	const struct rundir *run;
	const struct collect_source *sources;
	size_t count;
};

struct collect_result {
	bool busy;    /* a file was written too often to be read; the next call gets it */
	bool dropped; /* something was damaged, and a note says what */
	struct notes notes;
	struct notes failures; /* of files that the next call may yet get */
};

/* A child's work: from a `struct collect_request` to a `struct collect_result`. */
int collect_files(const void *request, void *result, struct error *err);

/* The same for a step without its agent: the request has no sources, as they are found from the ledgers in work/. A
 * file that changed after the agent last vouched for it is left out. */
int collect_orphaned(const void *request, void *result, struct error *err);
