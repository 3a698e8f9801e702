#include "transfer/fetch.h"

#include "miopen/kerneldb.h"
#include "miopen/topology.h"
#include "node/space.h"
#include "store/compact.h"
#include "store/view.h"
#include "transfer/baseline.h"
#include "transfer/cause.h"
#include "transfer/compaction.h"
#include "transfer/follow.h"
#include "transfer/give_back.h"
#include "transfer/sources.h"
#include "transfer/stock.h"
#include "transfer/system.h"
#include "util/clock.h"
#include "util/text.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
	/* For handing over what there is before the deadline, also if one more read of a slow store comes first. */
	FINISHING_MS = 300,
	FINISHING_PART = 12,
	LATE_BATCH_MS = 1000,
	LATE_BATCH_BYTES = 6 << 20,
	EMPTY_DATABASE_BYTES = 32 << 10,
	SPACE_CHECK_BYTES = 1 << 20,
};

/* The reading of one shelf. */
struct fetch {
	const struct fetch_request *request;
	struct fetch_result *result;
	const struct process *process;
	struct space *space;
	struct build build;
	const char *file;
	enum file_kind kind;
	bool of_kernels;
	struct dir stock, dir;
	struct stock_path kernels;
	char temporary[PATH_MAX + 40];

	/* Kernels go straight into a new database at first, which is many times faster than through the inbox. */
	struct kerneldb *db;
	struct spool *spool;
	double share; /* of the shelf that fits; below 0 until it is known */
	uint64_t batch_bytes, unchecked_bytes;
	int64_t hand_over_at;
	bool is_full;

	struct follow met;
	uint64_t entries, bytes, left_out, unread;
};

static void fetch_free(struct fetch *fetch)
{
	kerneldb_close(&fetch->db);
	if (*fetch->temporary)
		unlink(fetch->temporary);
	spool_free(&fetch->spool);
	follow_free(&fetch->met);
	dir_close(&fetch->dir);
	dir_close(&fetch->stock);
}

/* In halves of what the stock itself takes: the copies that the tasks will need beside it. */
static uint64_t halves_needed(const struct fetch *fetch)
{
	const uint64_t tasks = fetch->request->step->tasks;

	if (!fetch->of_kernels)
		return 2 * (2 + tasks);
	return system_can_share(fetch->process, fetch->file) ? 2 : 2 + 4 * tasks;
}

/* Also of kernels that do not fit or come too late: one that is compiled again counts as new, and comes first next
 * time. */
static int write_generations(const struct fetch *fetch, struct error *err)
{
	cleanup(baseline_free) struct baseline generations = { 0 };

	for (const struct met *met = fetch->met.met; met && met < fetch->met.met + fetch->met.capacity; met++)
		if (met->generation &&
		    baseline_add(&generations,
				 &(struct baseline_item){ .digest = met->digest, .generation = met->generation },
				 err) < 0)
			return -1;
	return generations.count ? baseline_write(&generations, &fetch->dir, GENERATIONS_FILE, err) : 0;
}

/* Makes the new database, with as much of the space that it will take as can be had. */
static int create_database(struct fetch *fetch, uint64_t wanted, struct error *err)
{
	text_format(fetch->temporary, sizeof fetch->temporary, "%s.%s", fetch->kernels.text, fs_random_name().text);
	cleanup_close int fd = fs_open_regular(AT_FDCWD, fetch->temporary, O_WRONLY | O_CREAT | O_EXCL);

	if (fd < 0)
		return error_errno(err, errno, "cannot create %s", fetch->temporary);
	give_back_prepare(fetch->space, wanted > KERNELDB_LARGE_BYTES);
	const uint64_t reserved = space_reserve(fetch->space, fd, wanted);

	fetch->share *= reserved < EMPTY_DATABASE_BYTES ? 0 : (double)reserved / (double)wanted;
	if (reserved < EMPTY_DATABASE_BYTES)
		return 0;
	fetch->db = kerneldb_create(
		fetch->temporary,
		&(struct kerneldb_options){ .layout = KERNELDB_SHARED, .large = reserved > KERNELDB_LARGE_BYTES }, err);
	return fetch->db ? 0 : -1;
}

/* Decides how much of a shelf of that size fits on the node. */
static int make_room(struct fetch *fetch, uint64_t bytes, struct error *err)
{
	const bool kernels = fetch->of_kernels;
	const uint64_t own = kernels ? stock_kernel_bytes(bytes) + EMPTY_DATABASE_BYTES : bytes;
	const uint64_t wanted = own * halves_needed(fetch) / 2;
	/* Records come first, and leave most of the room to the kernels. */
	const uint64_t parts = kernels ? 1 : 3, room = space_room(fetch->space, parts * wanted) / parts;

	fetch->share = room < wanted ? 0.9 * (double)room / (double)wanted : 1;
	if (!kernels && !space_take(fetch->space, (uint64_t)(fetch->share * (double)wanted)))
		fetch->share = 0;
	if (kernels && access(fetch->kernels.text, F_OK) < 0)
		return create_database(fetch, (uint64_t)(fetch->share * (double)own), err);
	return 0;
}

static int begin(void *context, uint64_t bytes, uint64_t *limit, struct error *err)
{
	struct fetch *fetch = context;

	fetch->entries = fetch->left_out = fetch->bytes = 0;
	if (!bytes)
		return 0;
	if (fetch->dir.fd < 0 && stock_open_file(&fetch->dir, &fetch->stock, fetch->file, err) < 0)
		return -1;
	if (fetch->of_kernels && step_is(fetch->request->step, MODE_PERSIST) && write_generations(fetch, err) < 0)
		return -1;
	if (fetch->share < 0 && make_room(fetch, bytes, err) < 0)
		return -1;
	if (fetch->share < 1)
		*limit = (uint64_t)(fetch->share * (double)bytes);
	return 0;
}

static int spool_entry(struct fetch *fetch, const struct entry *entry, struct error *err)
{
	if (!fetch->spool && !(fetch->spool = spool_open(&fetch->request->run->work, &fetch->build, fetch->file, err)))
		return -1;
	fetch->batch_bytes += entry->record.key.size + entry->record.value.size;
	return stock_spool_add(fetch->spool, entry, err);
}

static enum visit spool_kernel(void *fetch, int64_t number, const struct record *record, struct error *err)
{
	(void)number;
	return spool_entry(fetch, &(struct entry){ .record = *record }, err) < 0 ? VISIT_FAILED : VISIT_MORE;
}

static int hand_over_database(struct fetch *fetch, struct error *err)
{
	struct stat status;

	if (kerneldb_finish(&fetch->db, err) < 0)
		return -1;
	/* This frees the rest of what was reserved. */
	if (stat(fetch->temporary, &status) < 0 || truncate(fetch->temporary, status.st_size) < 0)
		return error_errno(err, errno, "cannot write %s", fetch->temporary);
	if (!fetch->entries)
		return 0;
	/* This costs least here, where SQLite is in use already. */
	close_fd(&(int){ stock_open_empty_kernels(fetch->request->run) });

	/* The step's own processes have made one meanwhile. */
	if (link(fetch->temporary, fetch->kernels.text) < 0)
		return kerneldb_visit(fetch->temporary, 0, spool_kernel, fetch, err);
	return 0;
}

static int hand_over(struct fetch *fetch, struct error *err)
{
	const struct rundir *run = fetch->request->run;

	if (fetch->db && hand_over_database(fetch, err) < 0)
		return -1;
	fetch->batch_bytes = 0;
	if (fetch->spool && stock_send(run, fetch->kind, fetch->spool, err) < 0)
		return -1;
	spool_free(&fetch->spool);
	if (fetch->hand_over_at <= clock_ms())
		fetch->hand_over_at = clock_ms() + LATE_BATCH_MS;
	return 0;
}

static int add_kernel(struct fetch *fetch, const struct record *record, struct error *err)
{
	fetch->unchecked_bytes += record->key.size + record->value.size;
	if (fetch->unchecked_bytes > SPACE_CHECK_BYTES) {
		fetch->unchecked_bytes = 0;
		fetch->is_full = space_is_low(fetch->request->run);
	}
	if (!fetch->db)
		return spool_entry(fetch, &(struct entry){ .record = *record }, err);
	if (kerneldb_add(fetch->db, record, err) < 0 && err->code != EBADMSG)
		return -1;
	return 0;
}

static int add_item(void *context, const struct view_item *item, struct error *err)
{
	struct fetch *fetch = context;
	const bool takes = item->served && item->fits && !fetch->is_full;
	struct entry entry = { .record.key = item->key, .switches = item->switches, .tombstone = true };
	int result = 0;

	if (item->served)
		entry = *item->served;
	entry.generation = item->generation;
	fetch->entries += takes;
	fetch->left_out += item->served && !takes;
	fetch->bytes += takes ? entry.record.key.size + entry.record.value.size : 0;
	if (!fetch->of_kernels && (takes || !item->served))
		result = spool_entry(fetch, &entry, err);
	else if (takes)
		result = add_kernel(fetch, &entry.record, err);
	if (result < 0 ||
	    (clock_ms() < fetch->hand_over_at && (!fetch->of_kernels || fetch->batch_bytes < LATE_BATCH_BYTES)))
		return result;
	fetch->result->is_late |= clock_ms() >= fetch->hand_over_at;
	return hand_over(fetch, err);
}

static void note_damage(void *context, const char *text)
{
	notes_add(&((struct fetch *)context)->result->notes, NOTE_COMMON_FAULT, "%s", text);
}

static void describe(const struct fetch *fetch)
{
	struct fetch_result *result = fetch->result;
	const char *noun = kind_traits(fetch->kind)->noun;

	counts_add(&result->entries, fetch->kind, fetch->entries);
	if (fetch->entries)
		text_append(result->details, sizeof result->details, "file %s of build %.8s: %s in %s\n", fetch->file,
			    fetch->build.id, text_count(fetch->entries, noun).text, text_size(fetch->bytes).text);
	if (!fetch->left_out)
		return;
	result->cold.kind = NOTE_REMARK;
	text_format(result->cold.text, sizeof result->cold.text,
		    "only the newest %" PRIu64 " of %s fit on the node, %s", fetch->entries,
		    text_count(fetch->entries + fetch->left_out, noun).text, space_limits(fetch->request->step).text);
}

static int fetch_file(const struct fetch_request *request, const struct process *process, struct sources *sources,
		      struct space *space, const char *file, struct supply *supply, struct fetch_result *result,
		      struct error *err)
{
	const struct step *step = request->step;
	const struct profile *profile = &process->profile;
	cleanup(fetch_free) struct fetch fetch = {
		.request = request,
		.result = result,
		.process = process,
		.space = space,
		.share = -1,
		.build = context_build_for(&profile->context, files_kind(file), &profile->build),
		.file = file,
		.kind = files_kind(file),
		.of_kernels = files_traits(file)->holds_kernels,
		.stock = DIR_CLOSED,
		.dir = DIR_CLOSED,
		.met.dir = DIR_CLOSED,
		.hand_over_at =
			request->deadline - FINISHING_MS - (int64_t)step->settings.deadline * 1000 / FINISHING_PART
	};
	struct view_request view = { .store = &sources->store,
				     .seeds = sources->seeds,
				     .seed_count = request->has_seeds ? 0 : sources->seed_count,
				     .shelf = shelf_of(step->settings.name, file, fetch.build.id),
				     .unread = &fetch.unread,
				     .scratch = &request->run->work,
				     .deadline = request->deadline - FINISHING_MS };

	follow_init(&fetch.met, &view.shelf);
	if (step_follows(step) || step_is(step, MODE_PERSIST))
		view.met = &fetch.met;
	if (stock_open(&fetch.stock, request->run, fetch.build.id, err) < 0)
		return -1;
	if (fetch.of_kernels)
		fetch.kernels = stock_kernels(&fetch.stock, file);
	if (view_read(&view,
		      &(struct view_visitor){
			      .begin = begin, .item = add_item, .damage = note_damage, .context = &fetch },
		      err) < 0 ||
	    hand_over(&fetch, err) < 0 || (step_follows(step) && follower_hand_over(request->run, &fetch.met, err) < 0))
		return -1;
	fetch.left_out += fetch.unread;
	describe(&fetch);
	cause_add_to_supply(supply, file, fetch.entries + fetch.left_out);
	/* A job that learns nothing must tidy too, in case the compactions of a very large one were cut short. */
	if (step_is(step, MODE_PERSIST) && !step->node && compact_is_due(fetch.met.read.count))
		compaction_start(&sources->store, &view.shelf);
	return 0;
}

int fetch_build(const void *argument, void *result_memory, struct error *err)
{
	const struct fetch_request *request = argument;
	struct fetch_result *result = result_memory;
	cleanup_process struct process process = PROCESS_CLOSED;
	cleanup(names_free) struct names files = { 0 };
	cleanup(sources_close) struct sources sources = { .store = STORE_CLOSED };
	struct lack lack = { .gpu = "" };
	cleanup_space struct space space = { .step = request->step, .run = request->run, .owner = request->process };

	/* It may have ended already, and others need the same. */
	process_open(&process, request->run, request->process, err);
	process.profile = *request->profile;
	sources_open(&sources, request->step, &result->notes);
	sources_list_files(&sources, request->step, &files, &result->notes);
	result->store_error = sources.store_error;
	cause_start_supply(&lack.supply, &process.profile, &files);
	if (!process.profile.names_gpu)
		topology_narrow(TOPOLOGY_DIR, &files);
	/* Records first: they are small, and a tuning costs more than a compile. */
	for (int kernels = 0; kernels <= 1; kernels++)
		array_for_each(file, &files)
			if (files_traits(*file)->holds_kernels == kernels &&
			    fetch_file(request, &process, &sources, &space, *file, &lack.supply, result, err) < 0)
				return -1;
	cause_note_supply(request->run, &lack.supply);
	/* Other modes name the cause at the end, and only if it made them compile. */
	if (step_is(request->step, MODE_STRICT) && !lack.supply.entries.kernels)
		cause_describe(request->step, &lack, report_is_heard(request->step) ? &sources : NULL, &result->cold);
	return 0;
}
