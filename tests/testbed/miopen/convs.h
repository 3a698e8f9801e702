/* What the parts of convs share. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

/* Kernels that went through the compiler, kernels loaded with or without it, and kernel times that were taken. */
extern atomic_int compiled, loaded, timed;

struct shapes {
	int first, count;
	int filter; /* the side of the square filter */
	bool deterministic;
	bool exhaustive; /* asks the search to tune */
};

struct result {
	int failed, searched; /* shapes */
	float best;	      /* the time of the last shape's solver */
};

/* Finds and runs a forward convolution for each shape. All calls of a process share one handle. */
struct result convolve_shapes(const struct shapes *shapes);
