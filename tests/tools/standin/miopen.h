/* The stand-in libMIOpen.so.1. It uses its files as the real one does, but its kernels cost nothing to make. */
#pragma once
#include <stdbool.h>

struct request {
	int first, count;
	int every_compile_ms; /* the pause for each kernel that is compiled */
	bool bulk;	      /* one transaction and one append for all shapes */
	bool keep_open;	      /* one connection for the life of the process, as some releases have */
	bool show;	      /* print the records that were found */
	const char *tuning;   /* SOLVER:PARAMS to put into each shape's perf record, or NULL */
};

struct counts {
	int failed;
	int compiled, cached; /* kernels */
	int foreign;	      /* cached kernels that another build made, or made for another GPU */
	int searched;	      /* shapes */
	int found, tuned;     /* find and perf records that were there */
};

/* Adds to the counts. As with one MIOpen handle, a process loads or compiles a shape's kernel only once. */
void standin_convolve(const struct request *request, struct counts *counts);

/* Spoils the cache in the named way; where that takes a row or a record, the shape's. Exits on failure. */
void standin_damage(const char *kind, int shape);
