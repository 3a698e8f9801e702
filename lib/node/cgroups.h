/* node/cgroups.h: takes the helper out of its job. */
#pragma once
#include "util/error.h"

/* Moves the process out of every cgroup that Slurm made for a job, as Slurm kills their members and drains the node if
 * one will not end. It changes no other cgroup. */
int cgroups_leave_job(struct error *err);
