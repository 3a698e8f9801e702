#include "agent/images.h"

#include <inttypes.h>

#include "agent/caches.h"
#include "node/claim.h"
#include "transfer/sources.h"
#include "util/clock.h"
#include "util/text.h"

static bool is_of(const struct image *image, const char *file, const char *build_id)
{
	return !strcmp(image->shelf.file, file) && !strcmp(image->shelf.build, build_id);
}

static bool any_is_fetching(const struct agent *agent)
{
	list_for_each(image, agent->images)
		if (image->state == IMAGE_FETCHING)
			return true;
	return false;
}

static uint64_t claimed_bytes(const struct image *image)
{
	return image->bytes * (image->copies + (image->stale ? 0 : 1 + image->promised));
}

static void remove_file(const struct agent *agent, const struct image *image)
{
	unlinkat(agent->run.work.fd, rundir_work_name(IMAGE_FILE, image->number).text, 0);
	claim_lower(&agent->run.work, image->number, claimed_bytes(image));
}

static void start_fetch(struct agent *agent, struct image *image, bool save_first)
{
	const struct place place = sources_place(agent->step, *agent->step->settings.seed);
	const int keep[] = { RUNDIR_FDS(&agent->run) };

	if (!any_is_fetching(agent))
		agent->waiting_since = clock_ms();

	const struct image_request request = {
		.step = agent->step,
		.run = &agent->run,
		.number = image->number,
		.shelf = image->shelf,
		.switches = image->switches,
		.mark = agent->mark,
		.copies = image->promised,
		.deadline = agent->waiting_since + agent->patience_ms,
		.save_first = save_first,
	};
	child_start(&image->child, &(struct child_work){ image_fetch, &request, sizeof(struct image_result), keep,
							 COUNT_OF(keep), request.deadline, place.text, false });
}

struct image *images_get(struct agent *agent, const char *file, const struct build *build, const char *switches)
{
	bool save_first = false;
	uint64_t counted = 0;

	list_for_each(image, agent->images) {
		if (!is_of(image, file, build->id))
			continue;
		if (!image->stale && !strcmp(image->switches, switches))
			return image;
		save_first |= image->stale;
		counted = image->counted > counted ? image->counted : counted;
	}

	struct image *image = calloc(1, sizeof *image);
	if (!image)
		return NULL;
	*image = (struct image){ .number = ++agent->last_number,
				 .promised = agent->expected_caches,
				 .counted = counted };
	text_copy(image->shelf.name, sizeof image->shelf.name, agent->step->settings.name);
	text_copy(image->shelf.file, sizeof image->shelf.file, file);
	text_copy(image->shelf.build, sizeof image->shelf.build, build->id);
	text_copy(image->switches, sizeof image->switches, switches);
	/* A step that moves on to another build has been warm, and may wait for the store anew. */
	if (save_first && agent->patience_ms > 0 && !any_is_fetching(agent))
		agent->patience_ms = (int64_t)agent->step->settings.deadline * 1000;
	if (agent->patience_ms > 0 && agent->phase == AGENT_SERVING) {
		start_fetch(agent, image, save_first);
	} else {
		image->state = IMAGE_FAILED;
		report_cold(&agent->report, NOTE_COMMON_FAULT, "the store took longer than the site's deadline");
	}
	image->next = agent->images;
	agent->images = image;
	return image;
}

static void take_result(struct agent *agent, struct image *image, const struct image_result *result)
{
	const enum file_kind kind = files_kind(image->shelf.file);
	struct report *report = &agent->report;

	image->state = result->entries ? IMAGE_READY : IMAGE_EMPTY;
	image->entries = result->entries;
	image->bytes = result->bytes;
	image->has_long_lines = result->has_long_lines;
	image->too_large = result->left_out > 0;
	notes_merge(&report->notes, &result->notes);
	outbox_add_to_report(&result->saving, report);
	if (result->store_error.code) {
		agent->store_error = result->store_error;
		report_cold(report, NOTE_COMMON_FAULT, "%s", result->store_error.text);
	}
	if (result->left_out)
		report_cold(
			report, NOTE_REMARK,
			"only the newest %" PRIu64 " of %s fit on the node %s, within max_stage (%s) and half of the "
			"free space",
			result->entries, text_count(result->entries + result->left_out, files_noun(kind)).text,
			text_count(image->promised + 1, "time").text, text_size(agent->step->settings.max_stage).text);
	if (result->cut_short)
		report_cold(report, NOTE_COMMON_FAULT,
			    "the store was too slow to read whole within the site's deadline");
	report_detail(report, "file %s of build %.8s: %s in %s%s%s", image->shelf.file, image->shelf.build,
		      text_count(image->entries, files_noun(kind)).text, text_size(image->bytes).text,
		      *image->switches ? ", under " : "", image->switches);
}

static void end_fetch(struct agent *agent, struct image *image)
{
	agent->report.phase_us[PHASE_FETCH] += clock_us() - image->child.started;
	child_release(&image->child);
	if (image->state != IMAGE_READY || image->stale)
		remove_file(agent, image);
	if (!any_is_fetching(agent))
		agent->patience_ms -= clock_ms() - agent->waiting_since;
	caches_wake_waiting(agent);
}

void images_advance(struct agent *agent)
{
	list_for_each(image, agent->images) {
		struct error err;
		const int outcome = image->state == IMAGE_FETCHING ? child_check(&image->child, &err) : 1;

		if (outcome == 0) {
			take_result(agent, image, child_result(&image->child));
		} else if (outcome < 0) {
			image->state = IMAGE_FAILED;
			agent->store_error = err;
			report_cold(&agent->report, NOTE_COMMON_FAULT, "%s", err.text);
		}
		if (outcome <= 0)
			end_fetch(agent, image);
	}
}

void images_abandon(struct agent *agent, int64_t deadline)
{
	list_for_each(image, agent->images) {
		if (image->state == IMAGE_FETCHING) {
			child_cancel(&image->child, deadline);
			image->state = IMAGE_FAILED;
			end_fetch(agent, image);
		}
	}
}

int images_take_copy(struct agent *agent, struct image *image, struct error *err)
{
	const struct rundir *run = &agent->run;
	const struct work_name name = rundir_work_name(IMAGE_FILE, image->number);
	const uint64_t wanted = claimed_bytes(image) + image->bytes;
	cleanup_close int fd = fs_open_regular(run->work.fd, name.text, O_RDONLY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_at(err, errno, "cannot open", &run->work, name.text);
	if ((uint64_t)status.st_size != image->bytes)
		return error_set(err, EINVAL, "%s/%s was changed by another program", run->work.path, name.text);
	if (image->promised) {
		image->promised--;
	} else if (claim_space(agent->step, &run->local, &run->work, image->number, wanted, 0) < wanted) {
		claim_lower(&run->work, image->number, claimed_bytes(image));
		return error_set(err, ENOSPC, "another copy of %s would pass max_stage (%s) or half of the free space",
				 image->shelf.file, text_size(agent->step->settings.max_stage).text);
	}
	image->copies++;
	return take_fd(&fd);
}

void images_return_copy(struct agent *agent, struct image *image)
{
	image->copies--;
	claim_lower(&agent->run.work, image->number, claimed_bytes(image));
}

void images_count(struct agent *agent, struct image *image)
{
	if (image->entries <= image->counted)
		return;
	agent->report.warmed.of[files_kind(image->shelf.file)] += image->entries - image->counted;
	image->counted = image->entries;
}

void images_expire(struct agent *agent, const char *file, const char *build_id)
{
	bool any = false;

	list_for_each(image, agent->images) {
		if (!is_of(image, file, build_id))
			continue;
		any = true;
		image->stale = true;
		if (image->state != IMAGE_FETCHING)
			remove_file(agent, image);
	}

	/* A file that the store did not know has no image yet: this one only says that the outbox comes first. */
	struct image *image = any ? NULL : calloc(1, sizeof *image);
	if (!image)
		return;
	*image = (struct image){ .next = agent->images, .state = IMAGE_EMPTY, .stale = true };
	text_copy(image->shelf.file, sizeof image->shelf.file, file);
	text_copy(image->shelf.build, sizeof image->shelf.build, build_id);
	agent->images = image;
}
