#include "transfer/collect.h"

#include "miopen/reader.h"
#include "protocol/environment.h"
#include "transfer/baseline.h"
#include "transfer/image.h"
#include "transfer/outbox.h"
#include "util/clock.h"
#include "util/text.h"

/* In work/, under a ledger's number: how far its kernels have been collected, and what its other records were then. */
#define ROW_FILE "row"
#define SEEN_FILE "seen"

enum {
	READ_TRIES = 5,
	RETRY_PAUSE_MS = 7
};

/* The collecting of one file. */
struct pass {
	const struct collect_request *request;
	const struct ledger *ledger;
	enum file_kind kind;
	struct baseline filled, seen;
	bool loaded;
	/* New records wait here unchecked, so that the file has to keep still only while it is read. */
	FILE *found;
	struct notes damage;
};

struct found_header {
	uint64_t generation, key_size, value_size;
};

static void pass_free(struct pass *pass)
{
	baseline_free(&pass->filled);
	baseline_free(&pass->seen);
	close_stream(&pass->found);
}

static int load_baselines(struct pass *pass, struct error *err)
{
	const struct dir *work = &pass->request->run->work;
	const struct ledger *ledger = pass->ledger;

	pass->loaded = true;
	if (ledger->baseline &&
	    baseline_read(&pass->filled, work, rundir_work_name(BASELINE_FILE, ledger->baseline).text, err) < 0)
		return -1;
	if (baseline_read(&pass->seen, work, rundir_work_name(SEEN_FILE, ledger->number).text, err) < 0 &&
	    err->code != ENOENT)
		return -1;
	return 0;
}

static int keep_if_new(void *context, const struct record *record, struct error *err)
{
	struct pass *pass = context;
	const struct digest digest = entry_digest(record->key, (struct bytes){ 0 });

	if (!pass->loaded && load_baselines(pass, err) < 0)
		return -1;

	const struct baseline_item *known = baseline_find(&pass->seen, digest);
	if (!known)
		known = baseline_find(&pass->filled, digest);
	if (known && known->live && !record_changed(pass->kind, record, known->summary))
		return 0;

	const struct found_header header = { known ? known->generation + 1 : 1, record->key.size, record->value.size };
	if (fwrite(&header, sizeof header, 1, pass->found) != 1 ||
	    fwrite(record->key.data, 1, record->key.size, pass->found) != record->key.size ||
	    fwrite(record->value.data, 1, record->value.size, pass->found) != record->value.size)
		return error_at(err, errno, "cannot write in", &pass->request->run->work, NULL);
	return 0;
}

static void note_damage(void *context, const char *text)
{
	struct pass *pass = context;

	notes_add(&pass->damage, NOTE_FAULT, "%s", text);
}

/* 0 if the file kept still while it was read, 1 if not, or -1. */
static int read_once(struct pass *pass, const struct collect_source *source, int64_t *row, struct error *err)
{
	const char *file = pass->ledger->file;
	const struct dir *work = &pass->request->run->work;
	const struct stamp before = stamp_take(source->fd, source->cache_fd, file);
	cleanup_close int wal_fd = ledger_open_sidecar(source->fd, source->cache_fd, file, "-wal");
	cleanup_close int journal_fd = ledger_open_sidecar(source->fd, source->cache_fd, file, "-journal");
	const struct reader_source input = { pass->kind, file, source->fd, wal_fd, journal_fd, work, *row, false };
	const struct reader_visitor visitor = { keep_if_new, note_damage, pass };
	cleanup_close int found_fd = fs_open_scratch(work, err);
	int64_t last_row = *row;

	close_stream(&pass->found);
	pass->found = NULL;
	pass->damage = (struct notes){ 0 };
	if (found_fd < 0)
		return -1;
	if (!(pass->found = fdopen(found_fd, "w+")))
		return error_at(err, errno, "cannot write in", work, NULL);
	take_fd(&found_fd);

	const int result = reader_visit(&input, &visitor, &last_row, err);
	if (!stamp_equal(before, stamp_take(source->fd, source->cache_fd, file)))
		return 1;
	*row = last_row;
	if (result == 0 && fflush(pass->found) != 0)
		return error_at(err, errno, "cannot write in", work, NULL);
	return result;
}

/* Tasks mostly compile the same kernels, and checking one is slow. `taken` has those that are in the outbox. */
static int take_record(struct pass *pass, struct entry *entry, struct spool *spool, struct baseline *taken,
		       struct error *err)
{
	const struct collect_request *request = pass->request;
	const struct record *record = &entry->record;
	char shelf[BUILD_ID_SIZE + FILE_PATH_SIZE], name[400];

	text_format(shelf, sizeof shelf, "%s/%s", pass->ledger->build.id, pass->ledger->file);
	struct baseline_item item = { entry_digest(record->key, bytes_of(shelf)), entry->generation, { 0, 0 }, true };
	const struct baseline_item *twin = baseline_find(taken, item.digest);
	if (twin && twin->generation >= entry->generation)
		return 0;

	record_describe(pass->kind, record->key, name, sizeof name - 1);
	if (record_check(pass->kind, record, err) < 0) {
		notes_add(&pass->damage, NOTE_FAULT, "%s: dropped the %s %.60s: %s", pass->ledger->file,
			  files_noun(pass->kind), name, err->text);
		return 0;
	}
	if (pass->kind == FILE_KERNELS && pass->ledger->filled && request->step->settings.report == REPORT_VERBOSE) {
		text_append(name, sizeof name, "\n");
		rundir_append(request->run, COMPILED_FILE, name, strlen(name));
	}
	if (pass->kind != FILE_KERNELS) {
		item.digest = entry_digest(record->key, (struct bytes){ 0 });
		item.summary = record_summarize(pass->kind, record);
	}
	if (baseline_add(pass->kind == FILE_KERNELS ? taken : &pass->seen, &item, err) < 0)
		return -1;
	return spool_add(spool, entry, err) < 0 ? -1 : 1;
}

static int take_found(struct pass *pass, struct baseline *taken, struct error *err)
{
	const struct ledger *ledger = pass->ledger;
	const struct rundir *run = pass->request->run;
	struct build build = ledger->build;
	struct entry entry = { .switches = bytes_of(ledger->switches), .origin = step_origin(pass->request->step) };
	cleanup(buffer_free) struct buffer bytes = { 0 };
	struct found_header header;
	bool any = false;

	if (!*build.version)
		files_version(ledger->file, build.version);
	cleanup(spool_free) struct spool *spool = spool_open(&run->work, &build, ledger->file, err);
	if (!spool)
		return -1;
	rewind(pass->found);
	while (fread(&header, sizeof header, 1, pass->found) == 1) {
		const size_t size = header.key_size + header.value_size;

		if (buffer_reserve(&bytes, size) < 0 || fread(bytes.data, 1, size, pass->found) != size)
			return error_at(err, errno, "cannot read in", &run->work, NULL);
		entry.generation = header.generation;
		entry.record = (struct record){ { bytes.data, header.key_size },
						{ bytes.data + header.key_size, header.value_size } };

		const int added = take_record(pass, &entry, spool, taken, err);
		if (added < 0)
			return -1;
		any |= added;
	}
	return any && step_is(pass->request->step, MODE_PERSIST) ? outbox_add(run, &build, ledger->file, spool, err)
								 : 0;
}

static int64_t collected_row(const struct ledger *ledger, const struct dir *work)
{
	cleanup_close int fd = fs_open_regular(work->fd, rundir_work_name(ROW_FILE, ledger->number).text, O_RDONLY);
	int64_t row;

	return fd >= 0 && fs_read_at(fd, &row, sizeof row, 0) == sizeof row ? row : ledger->filled;
}

static int collect_file(struct pass *pass, const struct collect_source *source, struct baseline *taken,
			struct error *err)
{
	const struct ledger *ledger = pass->ledger;
	const struct dir *work = &pass->request->run->work;
	int64_t row = collected_row(ledger, work);
	int result = read_once(pass, source, &row, err);

	/* Only a reading from the start can number a damaged line. */
	if (result == 0 && pass->damage.count && row && !files_are_sqlite(pass->kind)) {
		row = 0;
		result = read_once(pass, source, &row, err);
	}
	for (int tries = 1; result > 0 && tries < READ_TRIES; tries++) {
		clock_sleep(RETRY_PAUSE_MS);
		result = read_once(pass, source, &row, err);
	}
	if (result != 0 || ftell(pass->found) == 0)
		return result;
	/* The agent removes the ledger as soon as it sees another build, which may have been since this began. */
	if (faccessat(work->fd, rundir_work_name(LEDGER_FILE, ledger->number).text, F_OK, 0) < 0)
		return 0;
	if (take_found(pass, taken, err) < 0) {
		taken->count = taken->sorted;
		return -1;
	}
	baseline_sort(taken);
	if (pass->kind == FILE_KERNELS)
		return fs_replace(work, rundir_work_name(ROW_FILE, ledger->number).text, &row, sizeof row, err);
	return baseline_write(&pass->seen, work, rundir_work_name(SEEN_FILE, ledger->number).text, err);
}

/* One file's trouble costs only that file. */
static void collect_source(const struct collect_request *request, const struct collect_source *source,
			   struct baseline *taken, struct collect_result *result)
{
	cleanup(pass_free) struct pass pass = { .request = request,
						.ledger = source->ledger,
						.kind = files_kind(source->ledger->file) };
	struct error err;
	const int outcome = collect_file(&pass, source, taken, &err);

	if (outcome < 0)
		notes_add(&result->failures, NOTE_FAULT, "could not save from %s: %s", source->ledger->file, err.text);
	if (outcome == 0)
		notes_merge(&result->notes, &pass.damage);
	result->busy |= outcome > 0;
	result->dropped |= outcome == 0 && pass.damage.count;
}

int collect_files(const void *argument, void *result, struct error *err)
{
	const struct collect_request *request = argument;
	cleanup(baseline_free) struct baseline taken = { 0 };

	(void)err;
	for (size_t i = 0; i < request->count; i++)
		collect_source(request, &request->sources[i], &taken, result);
	return 0;
}

static void collect_ledger(const struct collect_request *request, const struct dir *caches, const struct ledger *ledger,
			   struct baseline *taken, struct collect_result *result)
{
	cleanup_dir struct dir cache = DIR_CLOSED;
	struct error err;
	cleanup_close int fd = dir_open_at(&cache, caches, ledger->cache, &err) < 0
				       ? -1
				       : fs_open_regular(cache.fd, ledger->file, O_RDONLY);

	if (fd >= 0 && stamp_equal(ledger->vouched, stamp_take(fd, cache.fd, ledger->file))) {
		collect_source(request, &(struct collect_source){ ledger, fd, cache.fd }, taken, result);
	} else if (fd >= 0) {
		notes_add(&result->notes, NOTE_FAULT,
			  "what was written after that is not published, as nobody saw which MIOpen build wrote it");
		result->dropped = true;
	}
}

int collect_orphaned(const void *argument, void *result, struct error *err)
{
	const struct collect_request *request = argument;
	const struct rundir *run = request->run;
	cleanup(baseline_free) struct baseline taken = { 0 };
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir caches = DIR_CLOSED;
	struct ledger ledger;

	if (dir_open_at(&caches, &run->top, CACHES_DIR, err) < 0 || dir_list(&run->work, &names, err) < 0)
		return 0;
	array_for_each(name, &names) {
		if (!text_starts_with(*name, LEDGER_FILE ".") || ledger_read(&ledger, &run->work, *name) < 0)
			continue;
		collect_ledger(request, &caches, &ledger, &taken, result);
		unlinkat(run->work.fd, *name, 0);
	}
	return 0;
}
