/* util/number.h: comparing and subtracting numbers. */
#pragma once
#include <stdint.h>

/* -1, 0 or 1, as qsort() wants it. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Never below 0. */
static inline uint64_t left_of(uint64_t whole, uint64_t part)
{
	return whole > part ? whole - part : 0;
}
