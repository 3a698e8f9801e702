#include "transfer/usage.h"

#include <sys/prctl.h>

#include "node/child.h"
#include "store/usage.h"
#include "transfer/sources.h"
#include "util/number.h"
#include "util/process.h"

/* In the run directory's work: the tally that has been counted. */
#define COUNTED_FILE "counted"

enum {
	/* Enough for a sound store, so that the counts are there when the step has ended. */
	WAIT_MS = 250,
	LONGEST_SECONDS = 600,
	/* A warm step adds up only a few files. The nodes of a large cold one see to their own. */
	FILES_FOR_A_WARM_STEP = 256,
	FILES_FOR_A_COLD_STEP = 16384,
	NODES_FOR_A_SUM = 64,
};

struct use {
	const struct step *step;
	const struct report *report;
	struct usage_row row;
};

static void write_use(const struct use *use, int done_fd)
{
	const struct settings *settings = &use->step->settings;
	cleanup_store struct store store = STORE_CLOSED;
	struct error ignored;

	if (store_locate(&store, settings->store, &use->step->context, &ignored) < 0)
		return;
	for (unsigned i = 0; i < use->report->build_count; i++)
		last_use_record(&store, settings->name, use->report->builds[i], &ignored);
	if (usage_add(&store, &use->row, 1, &ignored) < 0)
		return;
	close(done_fd);
	if (use->step->node % NODES_FOR_A_SUM == 0)
		usage_tidy(&store, use->row.counts.compiled ? FILES_FOR_A_COLD_STEP : FILES_FOR_A_WARM_STEP, &ignored);
}

/* The child itself touches no store. If it were left behind on a slow one, the node's next step would be turned away
 * from that store, for the sake of mere counts. */
static int start_writer(const void *use, void *result, struct error *err)
{
	int done_fd;

	(void)result, (void)err;
	if (process_detach_and_wait(WAIT_MS, &done_fd) != DETACH_GRANDCHILD)
		return 0;
	process_close_others(&done_fd, 1);
	prctl(PR_SET_NAME, "miopen-count");
	alarm(LONGEST_SECONDS);
	write_use(use, done_fd);
	_exit(0);
}

/* Empty unless all are of one library, as the tally does not tell them apart. */
static struct library_key library_of(const struct report *report)
{
	for (unsigned i = 1; i < report->build_count; i++)
		if (strcmp(last_use_key(report->builds[i]).digits, last_use_key(report->builds[0]).digits) != 0)
			return last_use_key("");
	return last_use_key(report->build_count ? report->builds[0] : "");
}

void usage_record(const struct step *step, const struct rundir *run, const struct report *report, bool counts_the_step)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	const struct origin origin = step_origin(step);
	struct tally counted = { .processes = 0 };
	struct error ignored;

	if (!step_is(step, MODE_PERSIST) || !(report->tally.compiled || counts_the_step))
		return;
	const bool again = fs_read_file(run->work.fd, COUNTED_FILE, sizeof counted, &content) == 0;
	if (again && content.size == sizeof counted)
		memcpy(&counted, content.data, sizeof counted);
	if (again && report->tally.compiled <= counted.compiled)
		return;
	fs_replace(&run->work, COUNTED_FILE, &report->tally, sizeof report->tally, &ignored);

	struct use use = { .step = step,
			   .report = report,
			   .row = { .time = origin.time,
				    .job = origin.job,
				    .uid = origin.uid,
				    .build = library_of(report),
				    .counts = { .steps = counts_the_step && !again,
						.loaded = left_of(report->tally.loaded, counted.loaded),
						.compiled = left_of(report->tally.compiled, counted.compiled),
						.shared = counts_total(&report->shared) } } };
	text_copy(use.row.name, sizeof use.row.name, step->settings.name);
	text_copy(use.row.cause, sizeof use.row.cause, use.row.counts.compiled ? report->cold.text : "");

	/* It does not start where the last request, a save or else a fetch, still hangs. */
	cleanup(child_release) struct child child;
	child_start(&child, &(struct child_work){ .run = start_writer,
						  .argument = &use,
						  .deadline = step_deadline(step) + WAIT_MS,
						  .storage = sources_storage(step, !report->tally.compiled).text });
	child_wait(&child, &ignored);
}
