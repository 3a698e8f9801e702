#include "node/step.h"

#include <time.h>

#include "util/clock.h"
#include "util/text.h"

void step_identify(struct step *step)
{
	template_identify(&step->context);
	gethostname(step->host, sizeof step->host - 1);
	step->host[strcspn(step->host, ".")] = '\0';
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
