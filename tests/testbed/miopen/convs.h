/* What the parts of convs share. */
#pragma once
#include <stdatomic.h>

/* Kernels that went through the compiler, and kernels loaded with or without it. */
extern atomic_int compiled, loaded;

/* Finds and runs a forward convolution with a square filter for each shape. Returns how many failed. */
int convolve_shapes(int first, int count, int filter);
