#include "store/verify.h"

#include "miopen/kinds.h"
#include "store/index.h"
#include "store/retry.h"
#include "store/snapshot.h"
#include "store/temporary.h"
#include "util/clock.h"
#include "util/text.h"

struct verification {
	struct store *repairing; /* NULL to check only */
	const struct shelf *shelf;
	const struct maintenance *maintenance;
	struct verify_result *result;
	struct dir dir;
	struct names done;    /* not to be checked again if the reading starts over */
	struct names written; /* by the repair */
};

/* Adds up to the same for the entries and for the index, in whatever order they come. */
static uint64_t fingerprint(const struct segment_item *item)
{
	uint8_t bytes[SEGMENT_ITEM_SIZE];

	segment_put_item(bytes, item);
	return segment_checksum(bytes, sizeof bytes, 0, 0);
}

/* Whether MIOpen could use the entry. If not, `err` says why. */
static enum verdict check_record(const struct shelf *shelf, const struct entry *entry, struct error *err)
{
	if (entry->tombstone || record_check(files_kind(shelf->file), &entry->record, err) == 0)
		return VERDICT_SOUND;
	return err->code == EBADMSG ? VERDICT_UNSOUND : VERDICT_FAILED;
}

static void name_record(const struct verification *verification, const struct cursor *cursor, struct error *why)
{
	const enum file_kind kind = files_kind(verification->shelf->file);
	char key[200];

	record_describe(kind, cursor->head.entry.record.key, key, sizeof key);
	error_wrap(why, "%s holds a bad %s, %s", cursor->path, kind_traits(kind)->noun, key);
	maintenance_fault(verification->maintenance, why->text);
}

static int check_index(struct cursor *cursor, uint64_t sum, struct error *err)
{
	cleanup_index struct index index = index_open(cursor, SIZE_MAX);
	struct segment_item item, last = { 0 };
	enum lookup found;

	for (uint64_t i = 0; (found = index_next(&index, &item, err)) == LOOKUP_FOUND; i++, last = item) {
		if (i && segment_compare_items(&last, &item) >= 0)
			cursor_set_damaged(cursor, "its index is out of order");
		sum -= fingerprint(&item);
	}
	if (found == LOOKUP_NONE && sum)
		cursor_set_damaged(cursor, "its index does not match its entries");
	return found;
}

/* Sets `*bad` to the number of records that have the right checksums and are of no use even so. */
static int check_segment(const struct verification *verification, struct cursor *cursor, uint64_t *bad,
			 struct error *err)
{
	uint64_t sum = 0, tombstones = 0, shown = 0;
	enum lookup found;

	while ((found = cursor_next_sound(cursor, err)) == LOOKUP_FOUND) {
		const enum verdict verdict = check_record(verification->shelf, &cursor->head.entry, err);

		if (verdict == VERDICT_FAILED)
			return -1;
		if (verdict == VERDICT_UNSOUND)
			name_record(verification, cursor, err);
		*bad += verdict == VERDICT_UNSOUND;
		sum += fingerprint(&cursor->item);
		tombstones += cursor->item.tombstone;
		maintenance_progress(verification->maintenance, cursor->item.length);
		shown += cursor->item.length;
	}
	if (found == LOOKUP_FAILED || check_index(cursor, sum, err) < 0)
		return -1;
	if (tombstones != cursor->header.tombstones)
		cursor_set_damaged(cursor, "it does not hold as many tombstones as its header says");
	maintenance_progress(verification->maintenance, (uint64_t)cursor->status.st_size - shown);
	return 0;
}

/* Copies what is sound to a new segment in `dir`, the directory of `shelf`. */
static int salvage(struct verification *verification, const struct cursor *damaged, const struct shelf *shelf,
		   const struct dir *dir, struct error *err)
{
	cleanup_cursor struct cursor *cursor = cursor_open_fd(damaged->fd, damaged->path, shelf, err);
	cleanup_temporary struct temporary file = TEMPORARY_CLOSED;
	cleanup_builder struct builder builder = { 0 };
	const struct segment_name name = segment_random_name();
	struct build build = damaged->header.build;
	enum lookup found;

	text_copy(build.id, sizeof build.id, shelf->build);
	if (!cursor || temporary_open(&file, verification->repairing, dir, TEMPORARY_PLAIN, err) < 0 ||
	    builder_open(&builder, file.fd, dir->path, &build, shelf->file, err) < 0)
		return -1;
	while ((found = cursor_next_sound(cursor, err)) == LOOKUP_FOUND) {
		const enum verdict verdict = check_record(shelf, &cursor->head.entry, err);

		if (verdict == VERDICT_FAILED ||
		    (verdict == VERDICT_SOUND && builder_add(&builder, &cursor->head.entry, err) < 0))
			return -1;
	}
	if (found == LOOKUP_FAILED || !builder.header.entries)
		return found == LOOKUP_FAILED ? -1 : 0;
	if (names_add(&verification->written, name.text) < 0)
		return error_at(err, ENOMEM, "cannot repair", dir, NULL);
	if (builder_finish(&builder, NULL, err) < 0 || temporary_seal(&file, err) < 0 ||
	    temporary_rename(&file, name.text, err) < 0)
		return -1;
	return store_sync_dir(dir, err);
}

static int move_home(struct verification *verification, const struct cursor *foreign, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	const struct shelf shelf = shelf_of(verification->shelf->name, foreign->header.file, foreign->header.build.id);
	if (layout_make_shelf(verification->repairing, &shelf, &dir, err) < 0)
		return -1;
	return salvage(verification, foreign, &shelf, &dir, err);
}

static int repair(struct verification *verification, const struct cursor *cursor, struct error *err)
{
	const struct dir *dir = &verification->dir;
	struct stat now;

	if (!verification->maintenance->dry_run &&
	    (cursor->state == SEGMENT_FOREIGN ? move_home(verification, cursor, err)
					      : salvage(verification, cursor, verification->shelf, dir, err)) < 0)
		return -1;
	/* After another repair, a writer may have given the name to a sound file. */
	const enum lookup found = layout_stat_segment(dir, cursor->name, &now, err);
	if (found == LOOKUP_FAILED || (found == LOOKUP_FOUND && now.st_ino == cursor->status.st_ino &&
				       maintenance_remove(verification->maintenance, dir, cursor->name, 0, err) < 0))
		return -1;
	verification->result->repaired++;
	return 0;
}

static int visit(void *context, struct cursor **pointer, struct error *err)
{
	struct verification *verification = context;
	struct verify_result *result = verification->result;
	struct cursor *cursor = *pointer;
	uint64_t bad = 0;

	if (names_contain(&verification->written, cursor->name))
		return 0;
	if (check_segment(verification, cursor, &bad, err) < 0)
		return -1;
	if (cursor->state != SEGMENT_SOUND)
		maintenance_fault(verification->maintenance, cursor_describe(cursor).text);

	const bool faulty = bad || cursor->state != SEGMENT_SOUND;
	if (faulty && verification->repairing && cursor->state != SEGMENT_NEWER &&
	    repair(verification, cursor, err) < 0)
		return -1;
	result->segments++;
	result->bytes += (uint64_t)cursor->status.st_size;
	result->entries += cursor->sound - bad;
	result->lost += bad;
	if (cursor->state == SEGMENT_DAMAGED && cursor->header.entries > cursor->sound)
		result->lost += cursor->header.entries - cursor->sound;
	result->faults += faulty;
	return names_add(&verification->done, cursor->name) < 0 ? error_errno(err, ENOMEM, "cannot verify") : 0;
}

static void refuse(void *context, const struct error *why)
{
	const struct verification *verification = context;

	maintenance_fault(verification->maintenance, why->text);
	verification->result->faults++;
}

static int verify_once(const struct store *store, struct verification *verification, struct error *err)
{
	cleanup(names_free) struct names missing = { 0 };
	struct snapshot snapshot = { .dir = &verification->dir,
				     .shelf = verification->shelf,
				     .skip = &verification->done,
				     .deadline = CLOCK_NEVER,
				     .segment = visit,
				     .refused = refuse,
				     .context = verification,
				     .faults = &missing };

	dir_close(&verification->dir);
	if (layout_open_shelf(store, verification->shelf, &verification->dir, err) < 0) {
		if (err->code == EPERM)
			refuse(verification, err);
		return err->code == EPERM || err->code == ENOENT ? 0 : -1;
	}
	if (snapshot_take(&snapshot, err) < 0)
		return -1;
	array_for_each(line, &missing)
		maintenance_fault(verification->maintenance, *line);
	verification->result->faults += missing.count;
	return 0;
}

int verify_shelf(struct store *store, const struct shelf *shelf, bool repairs, const struct maintenance *maintenance,
		 struct verify_result *result, struct error *err)
{
	struct verification verification = { .repairing = repairs ? store : NULL,
					     .shelf = shelf,
					     .maintenance = maintenance,
					     .result = result,
					     .dir.fd = -1 };
	unsigned attempts = 0;
	int outcome;

	do
		outcome = verify_once(store, &verification, err);
	while (outcome < 0 && err->code == ESTALE && retry_again(&attempts, CLOCK_NEVER));
	dir_close(&verification.dir);
	names_free(&verification.done);
	names_free(&verification.written);
	return outcome;
}
