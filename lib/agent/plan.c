#include "agent/plan.h"

#include "util/clock.h"

enum {
	LEAST_PAUSE_MS = 40,
	/* Rounds that nobody waits for take at most a third of a core, unless that would leave this long a pause. */
	PAUSE_FACTOR = 2,
	LONGEST_PAUSE_MS = 2000,
	/* A job may fill a disk this fast. */
	FILLED_BYTES_PER_MS = 1 << 20,
	LEAST_SPACE_PAUSE_MS = 500,
	LONGEST_SPACE_PAUSE_MS = 60000,
};

static enum stage after_results(struct traits traits)
{
	return traits.is_reused ? STAGE_RESTING : STAGE_GONE;
}

enum stage plan_stage(enum stage stage, enum event event, struct traits traits)
{
	const bool waits = stage <= STAGE_FILLING;

	switch (event) {
	case EVENT_GREETED:
		return stage != STAGE_GREETING ? stage : traits.needs_store ? STAGE_FETCHING : STAGE_FILLING;
	case EVENT_DISMISSED:
		return waits ? STAGE_APART : stage;
	case EVENT_STOCKED:
		return stage == STAGE_FETCHING ? STAGE_FILLING : stage;
	case EVENT_FILLED:
		return stage == STAGE_FILLING ? STAGE_RUNNING : stage;
	case EVENT_EXITED:
		return waits || stage == STAGE_APART ? STAGE_GONE : stage == STAGE_RUNNING ? STAGE_ENDED : stage;
	case EVENT_COLLECTED:
		return stage != STAGE_ENDED ? stage : traits.owes_results ? STAGE_RETURNING : after_results(traits);
	case EVENT_RETURNED:
		return stage == STAGE_RETURNING ? after_results(traits) : stage;
	}
	return stage;
}

int64_t plan_round(const struct workload *workload)
{
	const int64_t pause = PAUSE_FACTOR * (workload->last_end - workload->last_start);

	if (workload->has_waiting)
		return workload->last_end + (workload->last_failed ? LEAST_PAUSE_MS : 0);
	if (!workload->has_news)
		return CLOCK_NEVER;
	return workload->last_end + (pause < LEAST_PAUSE_MS	? LEAST_PAUSE_MS
				     : pause > LONGEST_PAUSE_MS ? LONGEST_PAUSE_MS
								: pause);
}

int64_t plan_space_pause(uint64_t headroom)
{
	const uint64_t pause = headroom / FILLED_BYTES_PER_MS;

	return pause < LEAST_SPACE_PAUSE_MS	? LEAST_SPACE_PAUSE_MS
	       : pause > LONGEST_SPACE_PAUSE_MS ? LONGEST_SPACE_PAUSE_MS
						: (int64_t)pause;
}

bool plan_strict_admits(const struct strict_facts *facts)
{
	return facts->is_known && facts->has_kernels && facts->fetch_is_whole;
}
