/* transfer/collect.h: takes what is new in a process's cache files, checks it, and sends it to the outbox and to the
 * node's stock. MIOpen may be using the files. */
#pragma once

#include "miopen/reader.h"
#include "node/space.h"
#include "transfer/baseline.h"
#include "transfer/process.h"

/* In work/: a line for each kernel that was compiled, for report=verbose. */
#define COMPILED_NAMES_FILE "compiled"

/* What the processes of one round have in common. Starts as all zeroes but for its first five fields. */
struct collection {
	const struct step *step;
	const struct rundir *run;
	bool shares;	     /* with the node's other processes */
	bool is_last;	     /* the step is over, so no program of it can be held up */
	struct space *space; /* if it shares */

	struct baseline taken; /* kernels, as processes mostly compile the same and checking one is slow */
	struct notes notes;
	bool lacked_room; /* to keep some kernels for other processes */
	bool dropped;	  /* something was damaged or withheld, and a note says what */
};

enum collected {
	COLLECTED_ALL,
	COLLECTED_SOME, /* there is more, or a file would not keep still */
	COLLECTED_FAILED
};

/* Takes a bounded batch. A record is taken only after the kernels that were compiled before it. */
enum collected collect_process(struct collection *collection, const struct process *process, const struct names *files,
			       struct error *err);

/* Reads one of a process's cache files from the row after `*row` on, which it moves. Fails with EAGAIN if the file
 * was locked, or changed in a way that spoils the reading. */
int collect_read(const struct rundir *run, const struct process *process, const char *file, enum reader_access access,
		 const struct reader_visitor *visitor, int64_t *row, struct error *err);
