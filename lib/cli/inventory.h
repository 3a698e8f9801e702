/* cli/inventory.h: what a scope holds, added up for each name, library and GPU. */
#pragma once
#include "cli/scope.h"

/* The part of a row that was made under one context's words. Perf records have no context. */
struct context_counts {
	char *words; /* empty for MIOpen's defaults */
	uint64_t kernels, find_records;
};

struct inventory_row {
	char name[STORE_NAME_SIZE];
	struct build build;	 /* with a version and a path if any of the build's segments or file names tells them */
	char gpu[FILE_GPU_SIZE]; /* empty for a file that serves all GPUs */
	struct counts live;
	ARRAY(struct context_counts) contexts; /* sorted */
	uint64_t forgotten, segments, bytes;
	struct origin newest; /* of the live entries; all zeroes if there is none */
	int64_t changed;      /* the time of the latest entry or tombstone */
	bool incomplete;      /* something could not be read */
};

struct inventory {
	struct inventory_row *items;
	size_t count, capacity;
};

/* Reads every shelf. The rows are sorted by name, build and GPU. What goes wrong is a fault of the scope.
 * Returns false if memory ran out, so that some are missing. */
bool inventory_gather(struct inventory *inventory, struct scope *scope);
void inventory_free(struct inventory *inventory);

/* Fills in the version and the path that a shelf knows of its build, where `build` lacks them. Reads headers only. */
void inventory_learn_build(struct build *build, const struct scope *scope, const struct shelf *shelf);
