#include "node/step.h"

#include <time.h>

#include "util/clock.h"
#include "util/text.h"

enum {
	LARGEST_COUNT = 1 << 20
};

void step_identify(struct step *step)
{
	template_identify(&step->context);
	gethostname(step->host, sizeof step->host - 1);
	step->host[strcspn(step->host, ".")] = '\0';
}

static uint64_t as_count(uint64_t number)
{
	return number < 1 ? 1 : number > LARGEST_COUNT ? LARGEST_COUNT : number;
}

void step_set_crowd(struct step *step, uint64_t members, uint64_t member, uint64_t array_jobs)
{
	step->crowd = as_count(as_count(members) * as_count(array_jobs));
	/* An array's own numbers may come in any stride, but its jobs' ids follow each other. */
	step->position = (step_origin(step).job % as_count(array_jobs) * as_count(members) + member) % step->crowd;
}

int64_t step_deadline(const struct step *step)
{
	return clock_ms() + (int64_t)step->settings.deadline * 1000;
}

struct origin step_origin(const struct step *step)
{
	struct origin origin = { .time = time(NULL), .uid = getuid() };

	if (!text_to_number(step->context.job, &origin.job))
		origin.job = 0;
	return origin;
}
