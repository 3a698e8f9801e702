/* transfer/cause.h: why a node had to compile: the store lacked the name, the build, the GPU or the context. The run
 * directory tells that it lacked one of them. Only a look at the store tells what it has instead. */
#pragma once

#include "transfer/process.h"
#include "transfer/sources.h"

/* What the store and the seeds had for one build in one context, when the node read them. Starts as all zeroes. */
struct supply {
	char library[BUILD_ID_SIZE];
	struct build kernels; /* as context_kernel_build() gives it */
	bool name_is_empty;
	struct counts entries;
	char gpus[256]; /* that it had kernels for, each with a space before and after it */
};

void cause_start_supply(struct supply *supply, const struct profile *profile, const struct names *files);
/* Counts the entries of one cache file. */
void cause_add_to_supply(struct supply *supply, const char *file, uint64_t entries);

/* Both leave a note in the run directory. */
void cause_note_supply(const struct rundir *run, const struct supply *supply);
void cause_note_compile(const struct rundir *run, const struct profile *profile, const char *file);

/* A supply without the kernels that were needed. */
struct lack {
	struct supply supply;
	char gpu[FILE_GPU_SIZE]; /* empty if it is not known */
};

/* Whether the node compiled for a build and a GPU of which it got no kernel at all. Touches no store. */
bool cause_find_lack(const struct rundir *run, struct lack *lack);

/* Words the cause. With `sources`, which may be NULL, it also says what they have instead, for a few dozen listings
 * and headers at most. */
void cause_describe(const struct step *step, const struct lack *lack, const struct sources *sources,
		    struct note *cause);

/* Does that with the step's sources, in a child. Leaves `cause` as it is if they do not answer by the deadline. */
void cause_ask_store(const struct step *step, const struct lack *lack, int64_t deadline, struct note *cause);
