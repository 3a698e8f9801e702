/* cli/import/intake.h: reads what `import` found, checks each record, and inserts the sound ones into the store. */
#pragma once
#include "cli/import/destinations.h"

/* The functions add to the counts. What goes wrong is a fault of the scope. */
struct intake {
	struct scope *scope;
	bool replace;
	struct counts imported;
	uint64_t files; /* and shelves of other stores, that were read */
	uint64_t replaced, present, differing, forgotten;
};

/* Files go to the scope's name, build and context. */
void intake_files(struct intake *intake, const struct destinations *destinations);

/* Live entries keep their name, build, switches and origin. */
void intake_shelves(struct intake *intake, const struct store *source, const struct shelves *shelves);
