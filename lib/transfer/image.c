#include "transfer/image.h"

#include "miopen/writer.h"
#include "node/claim.h"
#include "store/compact.h"
#include "store/view.h"
#include "transfer/baseline.h"
#include "transfer/compaction.h"
#include "transfer/outbox.h"
#include "transfer/sources.h"
#include "util/clock.h"

#define GUARD_MESSAGE \
	"miopen-cache: strict mode: this kernel is not in the store; run the program with persist first " \
	"(twice, in MIOpen's default find mode)"

enum {
	FINISHING_MS = 300,	   /* for completing the image before the deadline */
	OVERHEAD_BYTES = 64 << 10, /* a database's first pages */
	SMALL_BYTES = 1 << 20,	   /* below this, large pages would be mostly empty */
};

struct fetch {
	const struct image_request *request;
	struct image_result *result;
	enum file_kind kind;
	int fd;
	struct writer *writer;
	struct baseline baseline;
	uint64_t most_bytes; /* of the image */
};

static void fetch_free(struct fetch *fetch)
{
	writer_free(&fetch->writer);
	baseline_free(&fetch->baseline);
	close_fd(&fetch->fd);
}

static int begin(void *context, uint64_t bytes, uint64_t *limit, struct error *err)
{
	struct fetch *fetch = context;
	const struct image_request *request = fetch->request;
	const struct rundir *run = request->run;
	const bool kernels = fetch->kind == FILE_KERNELS;
	const uint64_t files = request->copies + 1, wanted = (bytes * 5 / 2 + OVERHEAD_BYTES) * files;
	/* MIOpen opens its records before its kernels, and each file leaves room for those that follow. */
	const uint64_t granted =
		bytes ? claim_space(request->step, &run->local, &run->work, request->number, wanted, kernels ? 90 : 30)
		      : wanted;
	const struct writer_options options = {
		.kind = fetch->kind,
		.scratch = &run->work,
		.guard = kernels && step_is(request->step, MODE_STRICT) ? GUARD_MESSAGE : NULL,
		.mark = request->mark,
		.padded = true,
		.compact = bytes < SMALL_BYTES || granted / files < SMALL_BYTES,
	};

	fetch->most_bytes = granted / files;
	/* A file is larger than its records, by its index and its padding. */
	if (granted < wanted)
		*limit = fetch->most_bytes * (files_are_sqlite(fetch->kind) ? 65 : 85) / 100;
	fetch->result->entries = fetch->result->left_out = 0;
	baseline_free(&fetch->baseline);
	writer_free(&fetch->writer);
	if (ftruncate(fetch->fd, 0) < 0)
		return error_at(err, errno, "cannot write in", &run->work, NULL);
	fetch->writer = writer_open(fetch->fd, &options, err);
	return fetch->writer ? 0 : -1;
}

static int add_item(void *context, const struct view_item *item, struct error *err)
{
	struct fetch *fetch = context;
	const struct entry *served = item->served;
	struct baseline_item known = { .generation = item->generation, .live = served != NULL };

	if (clock_ms() > fetch->request->deadline - FINISHING_MS) {
		fetch->result->cut_short = true;
		return 1;
	}
	if (served) {
		const uint64_t size = 2 * served->record.key.size + served->record.value.size;

		known.summary = record_summarize(fetch->kind, &served->record);
		if (!item->fits || writer_size(fetch->writer) + size > fetch->most_bytes) {
			fetch->result->left_out++;
		} else if (writer_add(fetch->writer, &served->record, err) == 0) {
			fetch->result->entries++;
		} else if (err->code == EBADMSG) {
			notes_add(&fetch->result->notes, NOTE_COMMON_FAULT, "skipped an entry: %s", err->text);
			known.live = false;
		} else {
			return -1;
		}
	}
	if (!step_is(fetch->request->step, MODE_PERSIST))
		return 0;
	known.digest = entry_digest(item->key, (struct bytes){ 0 });
	return baseline_add(&fetch->baseline, &known, err);
}

static void note_damage(void *context, const char *text)
{
	const struct fetch *fetch = context;

	notes_add(&fetch->result->notes, NOTE_COMMON_FAULT, "%s", text);
}

static bool has_long_lines(int fd, uint64_t size)
{
	static char pages[64 * WRITER_TEXT_PAGE];

	for (uint64_t offset = 0; offset < size; offset += sizeof pages) {
		const ssize_t got = fs_read_at(fd, pages, sizeof pages, offset);

		for (ssize_t end = WRITER_TEXT_PAGE; end <= got; end += WRITER_TEXT_PAGE)
			if (pages[end - 1] != '\n')
				return true;
	}
	return false;
}

static int finish(struct fetch *fetch, struct error *err)
{
	const struct image_request *request = fetch->request;
	const struct dir *work = &request->run->work;
	struct image_result *result = fetch->result;
	struct stat status;

	if (result->entries) {
		if (writer_finish(fetch->writer, err) < 0)
			return -1;
		if (fstat(fetch->fd, &status) < 0)
			return error_at(err, errno, "cannot read in", work, NULL);
		result->bytes = (uint64_t)status.st_size;
		result->has_long_lines = !files_are_sqlite(fetch->kind) && has_long_lines(fetch->fd, result->bytes);
	}
	claim_lower(work, request->number, result->bytes * (request->copies + 1));
	return baseline_write(&fetch->baseline, work, rundir_work_name(BASELINE_FILE, request->number).text, err);
}

int image_fetch(const void *argument, void *result, struct error *err)
{
	const struct image_request *request = argument;
	const struct step *step = request->step;
	const struct dir *work = &request->run->work;
	const struct work_name name = rundir_work_name(IMAGE_FILE, request->number);
	cleanup(fetch_free) struct fetch fetch = {
		.request = request,
		.result = result,
		.kind = files_kind(request->shelf.file),
		.fd = fs_open_regular(work->fd, name.text, O_RDWR | O_CREAT | O_EXCL),
	};
	const struct view_visitor visitor = { begin, add_item, note_damage, &fetch };
	size_t segments;

	if (fetch.fd < 0)
		return error_at(err, errno, "cannot create", work, name.text);
	/* If this fails, the next checkpoint or the step's end says so. */
	if (request->save_first)
		outbox_save(&(struct outbox_request){ step, request->run, request->deadline }, &fetch.result->saving,
			    err);

	cleanup(sources_close) struct sources sources;
	sources_open(&sources, step, &fetch.result->notes);
	fetch.result->store_error = sources.store_error;

	const struct view_request view = { &sources.store,
					   sources.seeds,
					   sources.seed_count,
					   request->shelf,
					   request->switches,
					   work,
					   request->deadline - FINISHING_MS };
	if (view_read(&view, &visitor, &segments, err) < 0 || finish(&fetch, err) < 0)
		return -1;
	/* A job that only reads must tidy too, or the segments of one very large job would stay for ever. */
	if (step_is(step, MODE_PERSIST) && (compact_is_due(segments) || fetch.result->cut_short))
		compaction_start(step, &sources.store, &request->shelf);
	return 0;
}

int image_write_guard(int fd, const struct dir *scratch, uint32_t mark, struct error *err)
{
	const struct writer_options options = {
		.kind = FILE_KERNELS, .scratch = scratch, .guard = GUARD_MESSAGE, .mark = mark
	};
	cleanup(writer_free) struct writer *writer = writer_open(fd, &options, err);

	return writer ? writer_finish(writer, err) : -1;
}
