#include "agent/courier.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "transfer/outbox.h"
#include "util/clock.h"
#include "util/heartbeat.h"

enum {
	/* Well within the time after which a store process is taken to hang. */
	LONGEST_SLEEP_MS = 120000,
	/* What finding the store costs, in paths. */
	LOCATING = 2,
};

struct courier {
	const struct courier_request *request;
	struct courier_state *state;
	struct pace pace;
	int64_t waiting_since; /* of the outbox's entries that others cannot see; CLOCK_NEVER if there are none */
	struct store store;
	bool is_located;
	struct follows follows;
	struct follower follower;
	struct outbox_sharing sharing;
};

static void courier_free(struct courier *courier)
{
	names_free(&courier->sharing.shown);
	follower_free(&courier->follower);
	follows_free(&courier->follows);
	store_close(&courier->store);
}

static int64_t now_for(const struct courier *courier)
{
	return clock_ms() - courier->request->epoch;
}

static int locate(struct courier *courier, struct traffic *traffic, struct error *err)
{
	const struct step *step = courier->request->step;

	if (courier->is_located)
		return 0;
	traffic->paths += LOCATING;
	store_close(&courier->store);
	return store_locate(&courier->store, step->settings.store, &step->context, err);
}

/* After a failure the entries wait on. It is for the step's save to tell of a store that fails. */
static void publish(struct courier *courier)
{
	const struct courier_request *request = courier->request;
	const struct outbox_request outbox = { .step = request->step,
					       .run = request->run,
					       .deadline = step_deadline(request->step) };
	struct store_visit visit = { .began = now_for(courier) };
	struct error err;

	courier->sharing.traffic = (struct traffic){ 0 };
	courier->state->is_writing = true;
	__sync_synchronize();
	courier->is_located = !courier->state->must_stop && locate(courier, &courier->sharing.traffic, &err) == 0 &&
			      outbox_show(&outbox, &courier->sharing, &err) == 0;
	courier->state->is_writing = false;
	visit.traffic = courier->sharing.traffic;
	visit.ended = now_for(courier);
	visit.failed = !courier->is_located;
	courier->pace = pace_after_publish(courier->pace, &visit);
	courier->waiting_since = visit.failed ? visit.ended : CLOCK_NEVER;
}

static size_t list_wanted(const struct courier_state *state, const struct interest *wanted[COURIER_MOST_BUILDS])
{
	size_t count = 0;

	for (size_t i = 0; i < COURIER_MOST_BUILDS; i++)
		if (state->is_wanted[i])
			wanted[count++] = &state->interests[i];
	__sync_synchronize();
	return count;
}

static void look(struct courier *courier, const struct interest *const *wanted, size_t count)
{
	struct store_visit visit = { .began = now_for(courier) };
	struct error err;

	courier->is_located =
		locate(courier, &visit.traffic, &err) == 0 &&
		follower_look(&courier->follower, wanted, count, &visit.traffic, &visit.writers, &err) == 0;
	visit.ended = now_for(courier);
	visit.failed = !courier->is_located;
	courier->pace = pace_after_look(courier->pace, &visit);
}

static void answer_bell(struct courier *courier)
{
	const struct courier_request *request = courier->request;
	const int64_t activity = courier->state->last_activity - request->epoch;
	eventfd_t rings;

	if (eventfd_read(request->bell_fd, &rings) < 0)
		return;
	if (activity > courier->pace.last_news)
		courier->pace = pace_after_news(courier->pace, activity);
	if (courier->waiting_since == CLOCK_NEVER && outbox_has_unshown(request->run, &courier->sharing))
		courier->waiting_since = now_for(courier);
}

static void take_turn(struct courier *courier)
{
	const struct interest *wanted[COURIER_MOST_BUILDS];
	const size_t count = list_wanted(courier->state, wanted);
	const int64_t now = now_for(courier), look_at = count ? pace_next_look(&courier->pace, now) : CLOCK_NEVER;
	const int64_t publish_at = courier->waiting_since == CLOCK_NEVER
					   ? CLOCK_NEVER
					   : pace_next_publish(&courier->pace, courier->waiting_since);
	const int64_t due = publish_at <= look_at ? publish_at : look_at;

	if (now < due)
		poll(&(struct pollfd){ .fd = courier->request->bell_fd, .events = POLLIN }, 1,
		     due - now < LONGEST_SLEEP_MS ? (int)(due - now) : LONGEST_SLEEP_MS);
	heartbeat();
	if (now_for(courier) < due || courier->state->must_stop)
		return;
	if (due == publish_at)
		publish(courier);
	else
		look(courier, wanted, count);
}

int courier_run(const void *argument, void *state, struct error *err)
{
	const struct courier_request *request = argument;
	cleanup(courier_free) struct courier courier = { .request = request,
							 .state = state,
							 .pace = request->pace,
							 .waiting_since = CLOCK_NEVER,
							 .store = STORE_CLOSED };

	(void)err;
	courier.follower = (struct follower){
		.step = request->step, .run = request->run, .store = &courier.store, .follows = &courier.follows
	};
	courier.sharing = (struct outbox_sharing){ .store = &courier.store, .follows = &courier.follows };
	while (!courier.state->must_stop) {
		answer_bell(&courier);
		take_turn(&courier);
	}
	return 0;
}
