#include "transfer/collect.h"

#include "miopen/kinds.h"
#include "miopen/textmerge.h"
#include "transfer/cause.h"
#include "transfer/known.h"
#include "transfer/outbox.h"
#include "transfer/stock.h"
#include "util/text.h"

#include <sys/stat.h>
#include <time.h>

enum {
	KERNEL_BATCH_BYTES = 2 << 20,
	RECORD_BATCH_BYTES = 16 << 20,
	/* A file's time of change moves in ticks, so a later write within one could leave its stamp as it is. */
	TICK_NS = 20 * 1000 * 1000,
};

/* The collecting of one file. */
struct pass {
	const struct process *process;
	const char *file;
	enum file_kind kind;
	bool of_kernels;
	struct bookmark bookmark;
	struct stamp stamp;
	int64_t row;
	struct known known;
	bool is_known_read, is_full;
	struct additions found;
	struct notes damage;
};

struct passes {
	struct pass *items;
	size_t count, capacity;
};

static void passes_free(struct passes *passes)
{
	array_for_each(pass, passes) {
		known_free(&pass->known);
		additions_free(&pass->found);
	}
	free(passes->items);
}

int collect_read(const struct rundir *run, const struct process *process, const char *file, enum reader_access access,
		 const struct reader_visitor *visitor, int64_t *row, struct error *err)
{
	const struct stamp before = process_stamp(process, file);
	cleanup_close int fd = fs_open_regular(process->cache.fd, file, O_RDONLY);
	const struct reader_source source = { .kind = files_kind(file),
					      .dir = &process->cache,
					      .path = file,
					      .fd = fd,
					      .scratch = &run->work,
					      .access = access,
					      .known = *row };
	const int result = fd < 0 ? 0 : reader_visit(&source, visitor, row, err);
	const struct stamp after = process_stamp(process, file);
	/* SQLite's locks keep a database whole, though not from being replaced. */
	const bool is_whole = kind_traits(source.kind)->is_sqlite && access != READER_UNTOUCHED
				      ? before.inode == after.inode
				      : !memcmp(&before, &after, sizeof after);

	return is_whole ? result : error_set(err, EAGAIN, "%s was being written", file);
}

static enum reader_access access_for(const struct collection *collection, const struct process *process)
{
	return collection->is_last || process_has_ended(collection->run, process->name) ? READER_ORDINARY
											: READER_IN_TURNS;
}

/* A task's cache may be wiped and made anew, so its kernels too are told by their keys, and not by their rows. */
static bool goes_by_keys(const struct pass *pass)
{
	return !pass->of_kernels || process_is_task_cache(pass->process);
}

static int keep_if_new(void *context, const struct record *record, struct error *err)
{
	struct pass *pass = context;

	if (goes_by_keys(pass) && !pass->is_known_read && known_read(&pass->known, pass->process, pass->file, err) < 0)
		return -1;
	pass->is_known_read = true;
	const struct baseline_item *known = known_find(&pass->known, record->key);

	if (!known_is_news(known, pass->kind, record))
		return 0;
	struct addition *found = additions_add(&pass->found, record);

	if (!found)
		return error_errno(err, ENOMEM, "cannot read %s", pass->file);
	found->generation = known ? known->generation + 1 : 1;
	pass->is_full = pass->found.bytes > (pass->of_kernels ? KERNEL_BATCH_BYTES : RECORD_BATCH_BYTES);
	return pass->is_full ? error_set(err, E2BIG, "the batch is full") : 0;
}

static void note_damage(void *context, const char *text)
{
	notes_add(&((struct pass *)context)->damage, NOTE_FAULT, "%s", text);
}

/* Else kernels are only counted, and records not even read. */
static bool keeps_entries(const struct collection *collection)
{
	return collection->shares || step_is(collection->step, MODE_PERSIST);
}

static enum collected read_file(struct collection *collection, const struct process *process, const char *file,
				struct passes *passes, struct error *err)
{
	const struct bookmark bookmark = process_read_bookmark(process, file);
	const struct stamp stamp = process_stamp(process, file);
	const bool of_kernels = files_traits(file)->holds_kernels;
	struct timespec now;

	if ((!of_kernels && !keeps_entries(collection)) || !memcmp(&stamp, &bookmark.collected, sizeof stamp) ||
	    (!of_kernels && stamp_is_untouched(&stamp) && stamp.size == bookmark.collected.size))
		return COLLECTED_ALL;
	struct pass *pass = array_add(passes);

	if (!pass) {
		error_errno(err, ENOMEM, "cannot read %s", file);
		return COLLECTED_FAILED;
	}
	*pass = (struct pass){ .process = process,
			       .file = file,
			       .kind = files_kind(file),
			       .of_kernels = of_kernels,
			       .bookmark = bookmark,
			       .stamp = stamp };
	pass->row = goes_by_keys(pass) ? 0 : bookmark.row;
	clock_gettime(CLOCK_REALTIME, &now);
	const int64_t settled = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec - TICK_NS;
	const int result =
		collect_read(collection->run, process, file, access_for(collection, process),
			     &(struct reader_visitor){ .record = keep_if_new, .damage = note_damage, .context = pass },
			     &pass->row, err);

	if (pass->is_full || stamp.changed_ns > settled || stamp.wal_changed_ns > settled)
		pass->stamp = (struct stamp){ 0 };
	if (result == 0 || err->code == E2BIG)
		return pass->is_full && of_kernels ? COLLECTED_SOME : COLLECTED_ALL;
	known_free(&pass->known);
	additions_free(&pass->found);
	passes->count--;
	return err->code == EAGAIN ? COLLECTED_SOME : COLLECTED_FAILED;
}

/* Where the entries of one file go. */
struct batch {
	struct collection *collection;
	struct pass *pass;
	struct build build;
	struct spool *outbox, *inbox; /* kernels have only the first, which serves for both */
	struct baseline generations;  /* kernels: the store's */
	struct buffer other_key;
};

static void batch_free(struct batch *batch)
{
	spool_free(&batch->outbox);
	spool_free(&batch->inbox);
	baseline_free(&batch->generations);
	buffer_free(&batch->other_key);
}

static int need_spool(const struct batch *batch, struct spool **spool, struct error *err)
{
	if (!*spool)
		*spool = spool_open(&batch->collection->run->work, &batch->build, batch->pass->file, err);
	return *spool ? 0 : -1;
}

/* For after a failed check, which fails the batch only if it is the machine's fault. */
static int drop_unsound(struct pass *pass, struct bytes key, const struct error *why)
{
	char name[400];

	record_describe(pass->kind, key, name, sizeof name);
	notes_add(&pass->damage, NOTE_FAULT, "%s: dropped the %s %.60s: %s", pass->file, kind_traits(pass->kind)->noun,
		  name, why->text);
	return why->code == EBADMSG ? 0 : -1;
}

static void note_compiled(const struct batch *batch, struct bytes key)
{
	char line[400];

	record_describe(batch->pass->kind, key, line, sizeof line - 1);
	text_append(line, sizeof line, "\n");
	rundir_append(batch->collection->run, COMPILED_NAMES_FILE, line, strlen(line));
}

/* It is kept one generation above the store's if it was compiled again. */
static int take_kernel(struct batch *batch, const struct record *record, struct error *err)
{
	struct collection *collection = batch->collection;
	struct pass *pass = batch->pass;
	const struct bytes key = record_stored_key(pass->kind, record->key, &batch->other_key);
	const struct baseline_item *stored = baseline_find(&batch->generations, entry_digest(key, (struct bytes){ 0 }));
	const struct entry entry = { .record = { key, record->value },
				     .generation = stored ? stored->generation + 1 : 1,
				     .origin = step_origin(collection->step) };
	char shelf[BUILD_ID_SIZE + FILE_PATH_SIZE];

	text_format(shelf, sizeof shelf, "%s/%s", batch->build.id, pass->file);

	const struct baseline_item taken = { .digest = entry_digest(key, bytes_of(shelf)), .generation = 1 };

	if (baseline_find(&collection->taken, taken.digest))
		return 0;
	if (collection->step->settings.report == REPORT_VERBOSE)
		note_compiled(batch, key);
	if (!keeps_entries(collection))
		return 0;
	if (record_check(pass->kind, &entry.record, err) < 0)
		return drop_unsound(pass, key, err);
	if (need_spool(batch, &batch->outbox, err) < 0 || spool_add(batch->outbox, &entry, err) < 0)
		return -1;
	return baseline_add(&collection->taken, &taken, err);
}

static int take_kernels(struct batch *batch, struct error *err)
{
	struct collection *collection = batch->collection;
	const struct rundir *run = collection->run;
	const struct pass *pass = batch->pass;
	const bool saves = step_is(collection->step, MODE_PERSIST);
	cleanup_dir struct dir stock = DIR_CLOSED, dir = DIR_CLOSED;
	char path[NAME_MAX];
	struct error ignored;

	if (stock_open(&stock, run, batch->build.id, &ignored) == 0 &&
	    stock_open_file(&dir, &stock, pass->file, &ignored) == 0)
		baseline_read(&batch->generations, &dir, GENERATIONS_FILE, &ignored);
	array_for_each(found, &pass->found)
		if (take_kernel(batch, &found->record, err) < 0)
			return -1;
	if (!batch->outbox)
		return 0;
	if (collection->shares && space_take(collection->space, pass->found.bytes)) {
		if (stock_send_compiled(run, batch->outbox, path, err) < 0)
			return -1;
		return saves ? outbox_link(run, &batch->build, pass->file, path, err) : 0;
	}
	collection->lacked_room |= collection->shares;
	return saves ? outbox_add(run, &batch->build, pass->file, batch->outbox, err) : 0;
}

static int take_record(struct batch *batch, const struct addition *found, struct error *err)
{
	const struct collection *collection = batch->collection;
	struct pass *pass = batch->pass;
	const struct entry entry = { .record = found->record,
				     .switches = bytes_of(
					     context_switches_for(&pass->process->profile.context, pass->kind)),
				     .generation = found->generation,
				     .origin = step_origin(collection->step) };

	if (record_check(pass->kind, &entry.record, err) < 0)
		return drop_unsound(pass, entry.record.key, err);
	if (step_is(collection->step, MODE_PERSIST) &&
	    (need_spool(batch, &batch->outbox, err) < 0 || spool_add(batch->outbox, &entry, err) < 0))
		return -1;
	if (collection->shares &&
	    (need_spool(batch, &batch->inbox, err) < 0 || stock_spool_add(batch->inbox, &entry, err) < 0))
		return -1;
	return 0;
}

static int take_records(struct batch *batch, struct error *err)
{
	const struct rundir *run = batch->collection->run;
	const struct pass *pass = batch->pass;

	array_for_each(found, &pass->found)
		if (take_record(batch, found, err) < 0)
			return -1;
	if (batch->outbox && outbox_add(run, &batch->build, pass->file, batch->outbox, err) < 0)
		return -1;
	return batch->inbox ? stock_send(run, pass->kind, batch->inbox, err) : 0;
}

static int take_found(struct collection *collection, struct pass *pass, struct error *err)
{
	const struct profile *profile = &pass->process->profile;
	cleanup(batch_free) struct batch batch = { .collection = collection,
						   .pass = pass,
						   .build = context_build_for(&profile->context, pass->kind,
									      &profile->build) };

	files_version(pass->file, batch.build.version);
	array_for_each(found, &pass->found)
		if (goes_by_keys(pass) &&
		    known_add(&pass->known, pass->kind, &found->record, found->generation, BASELINE_MADE, err) < 0)
			return -1;
	if ((pass->of_kernels ? take_kernels : take_records)(&batch, err) < 0)
		return -1;
	baseline_sort(&collection->taken);
	return goes_by_keys(pass) ? known_write(&pass->known, pass->process, pass->file, err) : 0;
}

static bool is_trusted(const struct pass *pass, const struct hello *hello)
{
	const struct trust trust = process_trust(&pass->process->profile, hello);

	return pass->of_kernels			       ? trust.kernels
	       : kind_traits(pass->kind)->has_switches ? trust.find_records
						       : trust.perf_records;
}

static void note_distrust(struct collection *collection, const struct pass *pass, const struct hello *hello)
{
	const char *why = "it changed MIOpen's settings after its first use of the cache; set them before";

	if (!pass->process->profile.is_known)
		why = "its MIOpen build or its settings are unknown";
	else if (hello->flags & HELLO_SECOND_LIBRARY)
		why = "it loaded two builds of MIOpen";
	else if (hello->flags & HELLO_COPIED_RECORDS)
		why = "they are mixed with another program's tuning";
	else if (hello->flags & (HELLO_UNSEEN_CALLS | HELLO_OVERFLOW))
		why = "the shim could not follow its settings";
	collection->dropped |= step_is(collection->step, MODE_PERSIST);
	if (step_is(collection->step, MODE_PERSIST))
		notes_add(&collection->notes, NOTE_REMARK, "did not save a program's %ss, as %s",
			  kind_traits(pass->kind)->noun, why);
}

static int finish_pass(struct collection *collection, struct pass *pass, const struct hello *hello, struct error *err)
{
	const size_t taken = collection->taken.count;

	if (pass->of_kernels && pass->damage.count)
		process_lose_count(pass->process);
	if (pass->found.count && !is_trusted(pass, hello)) {
		note_distrust(collection, pass, hello);
		/* Another batch would be the same. */
		pass->is_full = pass->is_full && !goes_by_keys(pass);
	} else if (pass->found.count && take_found(collection, pass, err) < 0) {
		collection->taken.count = taken;
		return -1;
	}
	notes_merge(&collection->notes, &pass->damage);
	collection->dropped |= pass->damage.count > 0;
	pass->bookmark.collected = pass->stamp;
	pass->bookmark.row = pass->row;
	if (process_write_bookmark(pass->process, pass->file, &pass->bookmark, err) < 0)
		return -1;
	if (pass->of_kernels && pass->found.count) {
		process_count_compiled(pass->process, pass->found.count);
		cause_note_compile(collection->run, &pass->process->profile, pass->file);
	}
	return 0;
}

/* No program has used it. SQLite would make files there for our reading, and so make it look used. */
static bool is_unused_task_cache(const struct process *process)
{
	struct stat status;

	return process_is_task_cache(process) && fstat(process->cache.fd, &status) == 0 &&
	       status.st_mtim.tv_nsec == UNTOUCHED_NS;
}

enum collected collect_process(struct collection *collection, const struct process *process, const struct names *files,
			       struct error *err)
{
	static struct hello hello;
	cleanup(passes_free) struct passes passes = { 0 };
	enum collected outcome = COLLECTED_ALL;
	bool kernels_remain = false;

	if (is_unused_task_cache(process))
		return COLLECTED_ALL;
	/* Records are read before the kernels, and the hello after both: each is written before the one that needs it.
	 */
	for (int kernels = 0; kernels <= 1; kernels++) {
		array_for_each(file, files) {
			if (files_traits(*file)->holds_kernels != kernels)
				continue;
			const enum collected read = read_file(collection, process, *file, &passes, err);

			kernels_remain |= kernels && read != COLLECTED_ALL;
			outcome = read > outcome ? read : outcome;
		}
	}
	if (passes.count && process_read_hello(process, &hello, err) < 0)
		return COLLECTED_FAILED;
	for (size_t i = passes.count; i--;) {
		struct pass *pass = &passes.items[i];

		if (!pass->of_kernels && kernels_remain)
			continue;
		if (finish_pass(collection, pass, &hello, err) < 0)
			return COLLECTED_FAILED;
		if (pass->is_full && outcome == COLLECTED_ALL)
			outcome = COLLECTED_SOME;
	}
	return outcome;
}
