/* node/report.h: what a node tells the step's user, in one line. */
#pragma once
#include "miopen/library.h"
#include "node/step.h"

enum note_kind {
	NOTE_EXPECTED,	   /* a reason to be cold that is no fault, and is told only if something was compiled */
	NOTE_REMARK,	   /* only the first node makes it */
	NOTE_FAULT,	   /* this node's own */
	NOTE_COMMON_FAULT, /* all nodes meet it, so only the first few say it */
};

struct note {
	enum note_kind kind;
	char text[900];
};

/* A few notes and a count of the rest. It holds no pointer, so a child can fill one in. Starts as all zeroes. */
struct notes {
	struct note items[4];
	unsigned count, more;
};

/* What the step's processes did, by the shim's count and by their own databases. */
struct tally {
	uint64_t processes;
	uint64_t uncounted;	   /* those of them whose loads are unknown */
	uint64_t loaded, compiled; /* kernels; the first are those that needed no compile */
};

enum phase {
	PHASE_PREPARE,
	PHASE_GREET,
	PHASE_FETCH,
	PHASE_EXCHANGE,
	PHASE_SAVE,
	PHASE_COUNT
};

/* Starts as all zeroes. */
struct report {
	bool used;	  /* by MIOpen */
	bool unwatched;	  /* the agent ended early */
	bool incomplete;  /* something that was learned is not in the store, and a note says why */
	bool is_reporter; /* the store chose it to speak for the nodes that are not heard */
	struct tally tally;
	uint64_t warmed_without_shim; /* kernels in a task's cache that a program then used */
	bool is_uncounted;	      /* the tally says nothing of what ran */
	struct counts shared;	      /* entries that running processes got from others */
	struct counts saved, recovered;
	/* The builds of the first few libraries that were used, or of their kernels where those have `code`. */
	char builds[8][BUILD_ID_SIZE];
	unsigned build_count;
	char store[PATH_MAX];
	struct note cold; /* why the cache lacked kernels, if that is known */
	struct notes notes;
	int64_t phase_us[PHASE_COUNT];
	char details[24 << 10]; /* lines for report=verbose */
};

/* A text that is there already is not added again. */
void notes_add(struct notes *notes, enum note_kind kind, const char *format, ...) __attribute__((format(printf, 3, 4)));
void notes_merge(struct notes *notes, const struct notes *others);

/* Gives a reason why a file was not warmed. The first of the gravest kind stays. */
void report_cold(struct report *report, enum note_kind kind, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

void report_detail(struct report *report, const char *format, ...) __attribute__((format(printf, 2, 3)));

void report_add_build(struct report *report, const char *id);

/* Nodes cannot hear each other, so five of a step's, from the first to the last, stand for all. */
bool report_is_heard(const struct step *step);

/* Whether this node gives its counts: the first always does, and others that are heard, or are the reporter, do if they
 * compiled. */
bool report_speaks(const struct report *report, const struct step *step);

/* The lines that this node should say, which may be none. */
void report_format(const struct report *report, const struct step *step, char *lines, size_t size);

/* Sends them as CONTROL_REPORT. */
void report_send(const struct report *report, const struct step *step, int control_fd);
