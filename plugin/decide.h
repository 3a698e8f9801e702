/* plugin/decide.h: works out, on the node, what a step is to do. It touches no shared storage. */
#pragma once
#include <slurm/spank.h>

#include "launch.h"
#include "protocol/environment.h"

struct decision {
	struct launch launch;	/* the mode is MODE_OFF if there is nothing to do */
	struct error complaint; /* `code` is set if the step cannot have what it asked for */
	bool is_batch, is_extern;
	bool has_own_option; /* it was not just inherited from the job */
};

/* Also takes back what an enclosing step exported. `option` is the step's value, or NULL. */
void decide_step(struct decision *decision, spank_t spank, int argc, char **argv, const char *option);

/* For the epilog, which has the site's settings only. */
int decide_epilog(struct launch *launch, spank_t spank, int argc, char **argv, struct error *err);

struct environment decide_environment(spank_t spank);
