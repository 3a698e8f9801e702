/* transfer/identify.h: reads the build id of the libMIOpen that a process has mapped, in or out of a container. */
#pragma once
#include "miopen/library.h"
#include "transfer/proc.h"

struct identify_request {
	struct mapping mapping;
	/* Opened while the process lives, so that they serve even if it ends a moment later; -1 where refused. */
	int root_fd, namespace_fd;
	pid_t pid;
};

void identify_open(struct identify_request *request, pid_t pid, const struct mapping *mapping);
void identify_close(struct identify_request *request);

/* A child's work: from a `struct identify_request` to a `struct build`. */
int identify_mapping(const void *request, void *build, struct error *err);

/* A child's work: from a path to a `struct build`. */
int identify_path(const void *path, void *build, struct error *err);
