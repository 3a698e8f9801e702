/* transfer/give_records.h: copies to a process the find and perf records that suit it. */
#pragma once

#include "transfer/give_kernels.h"

/* For a process that waits for its answer: the user's own records above the stock's, and their home's beneath. */
int give_first_records(struct giving *giving, const struct process *process, struct error *err);
/* For one that runs: those that have come into the stock since, for keys that it lacks. */
int give_more_records(struct giving *giving, const struct process *process, struct error *err);

/* Gives an open file the time that says it holds nothing but what we wrote. */
void give_stamp_untouched(int fd);

/* Renders and copies the files that a process will get, while its kernels are still being read. */
void give_prepare_records(struct giving *giving, const struct process *process);
