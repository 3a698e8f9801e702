/* miopen/finddb.h: the items of a find record, in either form:
 *
 *   to ROCm 5.5   ALGORITHM:SOLVER,TIME,WORKSPACE,NAME,CONFIG
 *   from 5.6      SOLVER:TIME,WORKSPACE,ALGORITHM
 */
#pragma once
#include "miopen/record.h"
#include "miopen/textdb.h"

struct find_item {
	struct bytes solver;
	double time; /* INFINITY for one that was not measured: zero, negative or no number */
};

/* False if the item is malformed. */
bool finddb_parse(const struct text_item *text, struct find_item *item);

/* What is wrong with a record, or NULL. */
const char *finddb_fault(struct bytes key, struct bytes value);

/* As their namesakes in kinds.h. */
struct record_summary finddb_summarize(const struct record *record);
bool finddb_changed(const struct record *record, struct record_summary before);

/* The lowest positive time in a find record, or INFINITY. */
double finddb_best_time(struct bytes value);
