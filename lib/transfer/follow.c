#include "transfer/follow.h"

#include "miopen/topology.h"
#include "node/space.h"
#include "transfer/stock.h"
#include "util/clock.h"
#include "util/text.h"

#define MET_PREFIX "met."

enum {
	BATCH_BYTES = 6 << 20,
	/* Most files of an old store belong to other builds, and each costs a search as much as several listings. */
	SEARCH_MS = 1000,
	SEARCH_MS_FOR_A_FILE = 100,
	JOB_BITS = 4096,
};

/* One look at all shelves. */
struct sweep {
	struct follower *follower;
	struct traffic *traffic;
	bool searches; /* also for shelves that did not exist */
	bool kernels_are_behind;
	uint64_t jobs[JOB_BITS / 64];

	struct subscription *subscription;
	const struct build *build;
};

struct met_name {
	char text[sizeof MET_PREFIX + 2 * sizeof(struct digest)];
};

static struct met_name met_name(const struct shelf *shelf)
{
	const struct digest digest = entry_digest(bytes_of(shelf->file), bytes_of(shelf->build));
	struct met_name name = { MET_PREFIX };

	text_hex(name.text + strlen(MET_PREFIX), &digest, sizeof digest);
	return name;
}

int follower_hand_over(const struct rundir *run, const struct follow *follow, struct error *err)
{
	return follow->met_count ? follow_write(follow, &run->work, met_name(&follow->shelf).text, err) : 0;
}

static struct subscription *subscribe(struct follower *follower, const struct shelf *shelf, struct follow *follow,
				      struct error *err)
{
	array_for_each(subscription, &follower->subscriptions)
		if (!strcmp(subscription->shelf.file, shelf->file) && !strcmp(subscription->shelf.build, shelf->build))
			return subscription;
	if (follow_read(follow, &follower->run->work, met_name(shelf).text, err) < 0 && err->code != ENOENT)
		return NULL;

	struct subscription *added = array_add(&follower->subscriptions);
	if (added)
		added->shelf = *shelf;
	else
		error_errno(err, ENOMEM, "cannot follow %s", shelf->file);
	return added;
}

static int send_news(const struct follower *follower, struct subscription *subscription, struct error *err)
{
	cleanup(spool_free) struct spool *news = subscription->news;

	subscription->news = NULL;
	subscription->news_bytes = 0;
	/* What is left of the node's space is the programs'. */
	if (!news || space_is_low(follower->run))
		return 0;
	/* A lone process needs its own kernels too once records come, as it asks for those under their other key. */
	stock_release_compiled(follower->run);
	return stock_send(follower->run, files_kind(subscription->shelf.file), news, err);
}

static int take_entry(void *context, const struct entry *entry, struct error *err)
{
	struct sweep *sweep = context;
	struct subscription *subscription = sweep->subscription;
	const bool is_kernel = files_traits(subscription->shelf.file)->holds_kernels;

	sweep->jobs[entry->origin.job % JOB_BITS / 64] |= 1ull << entry->origin.job % 64;
	/* A kernel cannot be taken from a running program. */
	if (is_kernel && entry->tombstone)
		return 0;
	if (!subscription->news && !(subscription->news = spool_open(&sweep->follower->run->work, sweep->build,
								     subscription->shelf.file, err)))
		return -1;
	if (stock_spool_add(subscription->news, entry, err) < 0)
		return -1;
	subscription->news_bytes += entry->record.key.size + entry->record.value.size;
	return is_kernel && subscription->news_bytes > BATCH_BYTES ? send_news(sweep->follower, subscription, err) : 0;
}

static int look_at(struct sweep *sweep, const struct build *build, const char *file, struct error *err)
{
	struct follower *follower = sweep->follower;
	struct look look = { .entry = take_entry, .context = sweep, .traffic = sweep->traffic };
	const struct shelf shelf = shelf_of(follower->step->settings.name, file, build->id);
	struct follow *follow = follows_get(follower->follows, &shelf, err);
	if (!follow || !(sweep->subscription = subscribe(follower, &shelf, follow, err)))
		return -1;
	if (follow->dir.fd < 0 && !sweep->searches)
		return 0;
	sweep->build = build;

	const int result = follow_look(follow, follower->store, &look, err);
	if (!files_traits(file)->holds_kernels)
		return result;
	sweep->kernels_are_behind |= !look.complete;
	return result < 0 ? -1 : send_news(follower, sweep->subscription, err);
}

static int look_at_all(struct sweep *sweep, const struct interest *interest, bool kernels, struct error *err)
{
	cleanup(names_free) struct names files = { 0 };

	array_for_each(file, &sweep->follower->files)
		if (names_add(&files, *file) < 0)
			return error_errno(err, ENOMEM, "cannot follow %s", *file);
	if (!interest->names_gpu)
		topology_narrow(TOPOLOGY_DIR, &files);
	array_for_each(file, &files)
		if (files_traits(*file)->holds_kernels == kernels &&
		    look_at(sweep, kernels ? &interest->kernels : &interest->library, *file, err) < 0)
			return -1;
	return 0;
}

static int search(struct sweep *sweep, struct error *err)
{
	struct follower *follower = sweep->follower;

	sweep->searches = true;
	sweep->traffic->paths++;
	if (follower->store->root.fd < 0 && store_reopen(follower->store, err) < 0)
		return -1;
	names_free(&follower->files);
	return layout_list_files(follower->store, follower->step->settings.name, &follower->files, err);
}

/* One of kernels, or else one of searches. */
static bool has_shelf(const struct follower *follower, const char *build_id, bool of_kernels)
{
	array_for_each(follow, follower->follows)
		if (follow->dir.fd >= 0 && !strcmp(follow->shelf.build, build_id) &&
		    (of_kernels ? kind_traits(follow->kind)->holds_kernels : kind_traits(follow->kind)->has_switches))
			return true;
	return false;
}

static bool has_waiting_records(const struct follower *follower)
{
	array_for_each(subscription, &follower->subscriptions)
		if (subscription->news)
			return true;
	return false;
}

int follower_look(struct follower *follower, const struct interest *const *interests, size_t count,
		  struct traffic *traffic, uint64_t *writers, struct error *err)
{
	struct sweep sweep = { .follower = follower, .traffic = traffic };
	bool is_cold = false, lacks_kernels = false;

	for (size_t i = 0; i < count; i++) {
		lacks_kernels |= !has_shelf(follower, interests[i]->kernels.id, true);
		is_cold |= !has_shelf(follower, interests[i]->library.id, false);
	}
	if ((is_cold || count != follower->interests || clock_ms() >= follower->search_at) && search(&sweep, err) < 0)
		return -1;

	/* A writer shows kernels before their records, so whoever looks in the other order has them all. */
	for (size_t i = 0; i < count; i++)
		if (look_at_all(&sweep, interests[i], false, err) < 0)
			return -1;
	if (lacks_kernels && has_waiting_records(follower) && search(&sweep, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (look_at_all(&sweep, interests[i], true, err) < 0)
			return -1;
	array_for_each(subscription, &follower->subscriptions)
		if (!sweep.kernels_are_behind && send_news(follower, subscription, err) < 0)
			return -1;

	if (sweep.searches) {
		follower->search_at = clock_ms() + SEARCH_MS + SEARCH_MS_FOR_A_FILE * (int64_t)follower->files.count;
		follower->interests = count;
	}
	for (size_t i = 0; i < COUNT_OF(sweep.jobs); i++)
		*writers += (uint64_t)__builtin_popcountll(sweep.jobs[i]);
	return 0;
}

void follower_free(struct follower *follower)
{
	array_for_each(subscription, &follower->subscriptions)
		spool_free(&subscription->news);
	free(follower->subscriptions.items);
	names_free(&follower->files);
}

int follower_catch_up(const void *argument, void *result, struct error *err)
{
	const struct catch_up_request *request = argument;
	const struct step *step = request->step;
	const struct interest *interest = &request->interest;
	cleanup(store_close) struct store store = STORE_CLOSED;
	cleanup(follows_free) struct follows follows = { 0 };
	cleanup(follower_free) struct follower follower = {
		.step = step, .run = request->run, .store = &store, .follows = &follows
	};
	uint64_t writers = 0;

	(void)result;
	if (store_locate(&store, step->settings.store, &step->context, err) < 0 ||
	    follower_look(&follower, &interest, 1, &(struct traffic){ 0 }, &writers, err) < 0)
		return -1;
	/* What has been met but is not in the inbox must be met again. */
	if (has_waiting_records(&follower) || space_is_low(request->run))
		return 0;
	array_for_each(follow, &follows)
		if (follower_hand_over(request->run, follow, err) < 0)
			return -1;
	return 0;
}
