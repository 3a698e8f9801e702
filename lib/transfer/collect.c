#include "transfer/collect.h"

#include "miopen/kernel.h"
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
	const bool is_whole = files_are_sqlite(source.kind) && access != READER_UNTOUCHED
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
	return pass->kind != FILE_KERNELS || process_is_task_cache(pass->process);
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
	pass->is_full = pass->found.bytes > (pass->kind == FILE_KERNELS ? KERNEL_BATCH_BYTES : RECORD_BATCH_BYTES);
	return pass->is_full ? error_set(err, E2BIG, "the batch is full") : 0;
}

static void note_damage(void *context, const char *text)
{
	notes_add(&((struct pass *)context)->damage, NOTE_FAULT, "%s", text);
}

static bool is_wanted(const struct collection *collection, enum file_kind kind)
{
	return collection->shares || step_is(collection->step, MODE_PERSIST) || kind == FILE_KERNELS;
}

static enum collected read_file(struct collection *collection, const struct process *process, const char *file,
				struct passes *passes, struct error *err)
{
	const struct bookmark bookmark = process_read_bookmark(process, file);
	const struct stamp stamp = process_stamp(process, file);
	const enum file_kind kind = files_kind(file);
	struct timespec now;

	if (!is_wanted(collection, kind) || !memcmp(&stamp, &bookmark.collected, sizeof stamp) ||
	    (kind != FILE_KERNELS && !stamp.wal_size && stamp.changed_ns % 1000000000 == UNTOUCHED_NS &&
	     stamp.size == bookmark.collected.size))
		return COLLECTED_ALL;
	struct pass *pass = array_add(passes);

	if (!pass)
		return error_errno(err, ENOMEM, "cannot read %s", file), COLLECTED_FAILED;
	*pass = (struct pass){ .process = process, .file = file, .kind = kind, .bookmark = bookmark, .stamp = stamp };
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
		return pass->is_full && kind == FILE_KERNELS ? COLLECTED_SOME : COLLECTED_ALL;
	known_free(&pass->known);
	additions_free(&pass->found);
	passes->count--;
	return err->code == EAGAIN ? COLLECTED_SOME : COLLECTED_FAILED;
}

/* Where the entries of one file go. */
struct batch {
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

static int send_to(struct spool **spool, int (*add)(struct spool *, const struct entry *, struct error *),
		   const struct collection *collection, const struct pass *pass, const struct batch *batch,
		   const struct entry *entry, struct error *err)
{
	if (!*spool && !(*spool = spool_open(&collection->run->work, &batch->build, pass->file, err)))
		return -1;
	return add(*spool, entry, err);
}

/* A kernel is kept under its single key, and one generation above the store's if it was compiled again. */
static struct digest describe_kernel(struct batch *batch, const struct pass *pass, struct entry *entry)
{
	char shelf[BUILD_ID_SIZE + FILE_PATH_SIZE];

	if (kernel_other_key(entry->record.key, &batch->other_key) == KERNEL_DOUBLED)
		entry->record.key = buffer_bytes(&batch->other_key);
	const struct baseline_item *stored =
		baseline_find(&batch->generations, entry_digest(entry->record.key, (struct bytes){ 0 }));

	entry->generation = stored ? stored->generation + 1 : 1;
	text_format(shelf, sizeof shelf, "%s/%s", batch->build.id, pass->file);
	return entry_digest(entry->record.key, bytes_of(shelf));
}

static int take_record(struct collection *collection, struct pass *pass, struct batch *batch,
		       const struct addition *found, struct error *err)
{
	const struct step *step = collection->step;
	struct entry entry = { .record = found->record, .generation = found->generation, .origin = step_origin(step) };
	struct baseline_item taken = { .generation = 1 };
	char name[400];

	if (goes_by_keys(pass) &&
	    known_add(&pass->known, pass->kind, &found->record, found->generation, BASELINE_MADE, err) < 0)
		return -1;
	if (pass->kind == FILE_FIND)
		entry.switches = bytes_of(pass->process->profile.context.switches);
	if (pass->kind == FILE_KERNELS)
		taken.digest = describe_kernel(batch, pass, &entry);
	if (pass->kind == FILE_KERNELS && baseline_find(&collection->taken, taken.digest))
		return 0;
	record_describe(pass->kind, entry.record.key, name, sizeof name - 1);
	if (pass->kind == FILE_KERNELS && step->settings.report == REPORT_VERBOSE) {
		text_append(name, sizeof name, "\n");
		rundir_append(collection->run, COMPILED_NAMES_FILE, name, strlen(name));
	}
	if (!collection->shares && !step_is(step, MODE_PERSIST))
		return 0;
	if (record_check(pass->kind, &entry.record, err) < 0) {
		notes_add(&pass->damage, NOTE_FAULT, "%s: dropped the %s %.*s: %s", pass->file, files_noun(pass->kind),
			  (int)(strcspn(name, "\n") < 60 ? strcspn(name, "\n") : 60), name, err->text);
		return err->code == EBADMSG ? 0 : -1;
	}
	if (((step_is(step, MODE_PERSIST) || pass->kind == FILE_KERNELS) &&
	     send_to(&batch->outbox, spool_add, collection, pass, batch, &entry, err) < 0) ||
	    (collection->shares && pass->kind != FILE_KERNELS &&
	     send_to(&batch->inbox, stock_spool_add, collection, pass, batch, &entry, err) < 0))
		return -1;
	return pass->kind == FILE_KERNELS ? baseline_add(&collection->taken, &taken, err) : 0;
}

static void read_generations(const struct collection *collection, const struct pass *pass, struct batch *batch)
{
	cleanup_dir struct dir stock = DIR_CLOSED, dir = DIR_CLOSED;
	struct error err;

	if (stock_open(&stock, collection->run, batch->build.id, &err) == 0 &&
	    stock_open_file(&dir, &stock, pass->file, &err) == 0)
		baseline_read(&batch->generations, &dir, GENERATIONS_FILE, &err);
}

static int send_batch(struct collection *collection, const struct pass *pass, const struct batch *batch,
		      struct error *err)
{
	const struct rundir *run = collection->run;
	const bool saves = batch->outbox && step_is(collection->step, MODE_PERSIST);
	char path[NAME_MAX];

	if (pass->kind == FILE_KERNELS && batch->outbox && collection->shares) {
		if (!space_take(collection->space, pass->found.bytes))
			collection->lacked_room = true;
		else if (stock_send_compiled(run, batch->outbox, path, err) < 0)
			return -1;
		else
			return saves ? outbox_link(run, &batch->build, pass->file, path, err) : 0;
	}
	if (saves && outbox_add(run, &batch->build, pass->file, batch->outbox, err) < 0)
		return -1;
	return batch->inbox ? stock_send(run, pass->kind, batch->inbox, err) : 0;
}

static int take_found(struct collection *collection, struct pass *pass, struct error *err)
{
	const struct profile *profile = &pass->process->profile;
	cleanup(batch_free) struct batch batch = { .build = profile->build };

	if (pass->kind == FILE_KERNELS) {
		batch.build = context_kernel_build(&profile->build, &profile->context);
		read_generations(collection, pass, &batch);
	}
	files_version(pass->file, batch.build.version);
	array_for_each(found, &pass->found)
		if (take_record(collection, pass, &batch, found, err) < 0)
			return -1;
	if (send_batch(collection, pass, &batch, err) < 0)
		return -1;
	baseline_sort(&collection->taken);
	return goes_by_keys(pass) ? known_write(&pass->known, pass->process, pass->file, err) : 0;
}

static bool is_trusted(const struct pass *pass, const struct hello *hello)
{
	const struct trust trust = process_trust(&pass->process->profile, hello);

	return pass->kind == FILE_KERNELS ? trust.kernels
	       : pass->kind == FILE_FIND  ? trust.find_records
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
		why = "they are mixed with your own";
	else if (hello->flags & (HELLO_UNSEEN_CALLS | HELLO_OVERFLOW))
		why = "the shim could not follow its settings";
	collection->dropped |= step_is(collection->step, MODE_PERSIST);
	if (step_is(collection->step, MODE_PERSIST))
		notes_add(&collection->notes, NOTE_REMARK, "did not save a program's %ss, as %s",
			  files_noun(pass->kind), why);
}

static int finish_pass(struct collection *collection, struct pass *pass, const struct hello *hello, struct error *err)
{
	const size_t taken = collection->taken.count;

	if (pass->kind == FILE_KERNELS && pass->damage.count)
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
	if (pass->kind == FILE_KERNELS && pass->found.count) {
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
			if ((files_kind(*file) == FILE_KERNELS) != kernels)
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

		if (pass->kind != FILE_KERNELS && kernels_remain)
			continue;
		if (finish_pass(collection, pass, &hello, err) < 0)
			return COLLECTED_FAILED;
		if (pass->is_full && outcome == COLLECTED_ALL)
			outcome = COLLECTED_SOME;
	}
	return outcome;
}
