/* transfer/image.h: reads one cache file's entries from the store into work/, ready to be copied to each task. */
#pragma once
#include "store/layout.h"
#include "transfer/outbox.h"

#define IMAGE_FILE "image"
#define BASELINE_FILE "baseline"

struct image_request {
	const struct step *step;
	const struct rundir *run;
	uint32_t number; /* of the image, its baseline and its claim on space */
	struct shelf shelf;
	const char *switches;
	uint32_t mark;
	unsigned copies;  /* that must fit beside the image */
	int64_t deadline; /* it settles for what it has shortly before */
	bool save_first;  /* the outbox has entries that belong in it */
};

struct image_result {
	uint64_t entries, bytes;
	uint64_t left_out;   /* for want of space */
	bool cut_short;	     /* for want of time */
	bool has_long_lines; /* see fill.h */
	struct error store_error;
	struct notes notes;
	struct outbox_result saving; /* with `save_first` */
};

/* A child's work: from a `struct image_request` to a `struct image_result`. */
int image_fetch(const void *request, void *result, struct error *err);

/* Writes the kernel database that a placeholder holds in `strict`: no kernel, and no way to add one. */
int image_write_guard(int fd, const struct dir *scratch, uint32_t mark, struct error *err);
