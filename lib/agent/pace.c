#include "agent/pace.h"

#include "util/clock.h"

/* Operations, as the tests' counting file system sees them. */
enum {
	PATH_COST = 18,
	LISTING_COST = 5,
	OPEN_COST = 7,
	/* To write a segment, and later to merge and remove it. */
	ADD_COST = 40,
	USUAL_PUBLISH_COST = 2 * (ADD_COST + LISTING_COST),
	USUAL_SAVE_COST = 300,
	/* In a crowd, most of a shelf is new at every look. */
	CROWDED_LOOK_COST = PATH_COST + 3 * LISTING_COST + 16 * OPEN_COST,
};

enum {
	/* Ranks learn in step, and a record follows its kernel at once. */
	GATHER_MS = 50,
	SHORTEST_LOOK_MS = 200,
	LONGEST_QUIET_MS = 300000,
	/* After so many times a pause without news, that pause is the time between looks. */
	QUIET_RATIO = 20,
	/* How much of its part of a rate a node may save up. */
	CREDIT_MS = 1000,
	/* More than so many take turns, or those that learn in step would all come at once. */
	SMALL_CROWD = 6,
	TURN_MS = 1000,
	FIRST_ROUNDS = 2,
	LEAST_LOOK_RATE = 40,
	/* For saving what was shown, and for fetching again. */
	SPARE_RATE = 30,
	FIRST_RETRY_MS = 500,
	MOST_RETRY_DOUBLINGS = 8,
	WRITERS_HALF_LIFE_MS = 30000,
};

static int64_t later(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static int64_t earlier(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

uint64_t pace_operations(const struct traffic *traffic)
{
	return (uint64_t)traffic->paths * PATH_COST + (uint64_t)traffic->listings * LISTING_COST +
	       (uint64_t)traffic->opened * OPEN_COST + (uint64_t)traffic->added * ADD_COST;
}

/* How long the rate takes to pay for so many operations by each of the crowd. */
static int64_t round_time(uint64_t crowd, uint64_t operations, unsigned rate)
{
	return (int64_t)(operations * crowd * 1000 / rate);
}

static uint64_t writers_at(const struct pace *pace, int64_t now)
{
	const int64_t halvings = (now - pace->writers_seen) / WRITERS_HALF_LIFE_MS;

	return halvings < 64 ? pace->writers >> later(halvings, 0) : 0;
}

static uint64_t crowd_at(const struct pace *pace, int64_t now)
{
	return (uint64_t)later((int64_t)pace->crowd, (int64_t)writers_at(pace, now) + 1);
}

/* The node's first turn from `time` on, where each of the crowd has one in every `period`. */
static int64_t next_turn(const struct pace *pace, int64_t time, int64_t period)
{
	const int64_t offset =
		pace->crowd ? (int64_t)((double)period * (double)(pace->position % pace->crowd) / (double)pace->crowd)
			    : 0;

	return time <= offset ? offset : offset + (time - offset + period - 1) / period * period;
}

/* The first round is longer, as each node then has to find its way into the store. */
static int64_t in_turn(const struct pace *pace, int64_t time, int64_t period)
{
	if (pace->crowd <= SMALL_CROWD)
		return time;

	const int64_t first = next_turn(pace, 0, FIRST_ROUNDS * period);
	return time <= first ? first : next_turn(pace, later(time, FIRST_ROUNDS * period), period);
}

int64_t pace_next_checkpoint(const struct pace *pace, int64_t waiting_since)
{
	return pace->checkpoint ? next_turn(pace, waiting_since + 1, pace->checkpoint) : CLOCK_NEVER;
}

int64_t pace_next_publish(const struct pace *pace, int64_t waiting_since)
{
	const int64_t period = round_time(pace->crowd, USUAL_PUBLISH_COST, PACE_PUBLISH_RATE);
	const int64_t soonest = later(waiting_since + GATHER_MS, pace->publishes_paid);

	if (!pace->checkpoint || period >= pace->checkpoint)
		return pace_next_checkpoint(pace, waiting_since);

	const int64_t paced = in_turn(pace, soonest, period);
	return paced <= waiting_since + pace->checkpoint ? paced : pace_next_checkpoint(pace, waiting_since);
}

int64_t pace_next_save(const struct pace *pace, int64_t waiting_since)
{
	const int64_t period = later(pace->checkpoint, round_time(pace->crowd, USUAL_SAVE_COST, SPARE_RATE));

	/* A whole period at least, or the first of a large crowd would save beside their first publishes. */
	return pace->checkpoint ? next_turn(pace, waiting_since + period, period) : CLOCK_NEVER;
}

int64_t pace_retry_pause(const struct pace *pace, unsigned failures)
{
	const int64_t pause = (int64_t)FIRST_RETRY_MS << earlier(failures, MOST_RETRY_DOUBLINGS);

	return pause + round_time(pace->crowd ? pace->position % pace->crowd : 0, USUAL_SAVE_COST, PACE_PUBLISH_RATE) +
	       (failures > 1 ? round_time(pace->crowd, USUAL_SAVE_COST, PACE_PUBLISH_RATE) : 0);
}

int64_t pace_catch_up_pause(const struct pace *pace)
{
	return pace->crowd <= SMALL_CROWD ? 0 : round_time(pace->crowd, USUAL_SAVE_COST, SPARE_RATE);
}

struct pace pace_with_bearable_checkpoint(struct pace pace, bool shares)
{
	/* A first turn may be missed by a hair. */
	const int64_t longest_wait =
		shares ? (FIRST_ROUNDS + 1) * round_time(pace.crowd, USUAL_PUBLISH_COST, PACE_PUBLISH_RATE)
		       : round_time(pace.crowd, USUAL_SAVE_COST, PACE_RATE);

	if (pace.checkpoint)
		pace.checkpoint = later(pace.checkpoint, longest_wait);
	return pace;
}

static unsigned look_rate(const struct pace *pace)
{
	const int64_t forced =
		pace->checkpoint ? (int64_t)pace->crowd * USUAL_PUBLISH_COST * 1000 / pace->checkpoint : 0;

	return (unsigned)later(PACE_RATE - later(forced, PACE_PUBLISH_RATE), LEAST_LOOK_RATE);
}

int64_t pace_next_look(const struct pace *pace, int64_t now)
{
	const int64_t quiet = earlier((pace->last_look - pace->last_news) / QUIET_RATIO, LONGEST_QUIET_MS);
	const int64_t soonest = later(pace->last_look + later(quiet, SHORTEST_LOOK_MS), pace->looks_paid);

	/* Turns that have passed while no program ran are gone. */
	return in_turn(pace, later(soonest, now - TURN_MS),
		       round_time(pace->crowd, CROWDED_LOOK_COST, look_rate(pace)));
}

static int64_t pay(const struct pace *pace, int64_t paid, const struct store_visit *visit, unsigned rate)
{
	const int64_t price = round_time(crowd_at(pace, visit->ended), pace_operations(&visit->traffic), rate);

	const int64_t failing =
		visit->failed ? (int64_t)FIRST_RETRY_MS << earlier(pace->failures, MOST_RETRY_DOUBLINGS) : 0;

	/* A file system that answers slowly has a load that we cannot see, and is left alone half of the time. */
	return later(later(paid, visit->began - CREDIT_MS) + price,
		     visit->ended + (visit->ended - visit->began) + failing);
}

struct pace pace_after_publish(struct pace pace, const struct store_visit *visit)
{
	/* What `checkpoint` forces beyond the rate is no debt: it could never be paid. */
	pace.publishes_paid = pay(&pace, earlier(pace.publishes_paid, visit->began), visit, PACE_PUBLISH_RATE);
	pace.failures = visit->failed ? pace.failures + 1 : 0;
	return pace;
}

struct pace pace_after_look(struct pace pace, const struct store_visit *visit)
{
	if (visit->writers)
		pace.last_news = visit->ended;
	if (visit->writers >= writers_at(&pace, visit->ended)) {
		pace.writers = visit->writers;
		pace.writers_seen = visit->ended;
	}
	pace.last_look = visit->began;
	pace.looks_paid = pay(&pace, pace.looks_paid, visit, look_rate(&pace));
	pace.failures = visit->failed ? pace.failures + 1 : 0;
	return pace;
}

struct pace pace_after_news(struct pace pace, int64_t now)
{
	pace.last_news = now;
	return pace;
}
