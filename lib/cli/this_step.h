/* cli/this_step.h: the step or the `run` inside which a command was started, if there is one. */
#pragma once
#include "node/report.h"
#include "util/settings.h"
#include "util/template.h"

/* Takes its store, name and seeds, and the values that their templates need. Outside a step it changes nothing. */
int this_step_apply(struct settings *settings, struct template_context *context, struct error *err);

/* On this node, and as far as the agent has seen. */
struct step_counts {
	enum mode mode;
	struct tally tally;
	struct counts saved;
};

/* False outside a step. */
bool this_step_count(struct step_counts *counts);
