#include "transfer/outbox.h"

#include "store/publish.h"
#include "transfer/compaction.h"
#include "transfer/sources.h"
#include "util/clock.h"
#include "util/text.h"

/* In work/: a `struct saved_entry` for each entry that is durable in the store. */
#define SAVED_FILE "saved"

/* A segment's name starts with so many digits that are the same for one build and file. */
enum {
	GROUP_LENGTH = 2 * sizeof(struct digest),
	MOST_SOURCES = 512
};

struct saved_entry {
	struct digest digest;
	uint8_t kind;
};

struct saved_entries {
	struct saved_entry *items;
	size_t count, capacity;
};

int outbox_add(const struct rundir *run, const struct build *build, const char *file, struct spool *spool,
	       struct error *err)
{
	const struct digest group = entry_digest(bytes_of(file), bytes_of(build->id));
	char name[NAME_MAX];

	text_hex(name, &group, sizeof group);
	text_append(name, sizeof name, ".%s", fs_random_name().text);

	cleanup_close int fd = fs_open_regular(run->work.fd, name, O_RDWR | O_CREAT | O_EXCL);
	int result = fd < 0 ? error_at(err, errno, "cannot create", &run->work, name) : spool_finish(spool, fd, err);
	if (result == 0 && renameat(run->work.fd, name, run->outbox.fd, name) < 0)
		result = error_at(err, errno, "cannot create", &run->outbox, name);
	if (result < 0)
		unlinkat(run->work.fd, name, 0);
	return result;
}

uint64_t outbox_bytes(const struct rundir *run)
{
	cleanup(names_free) struct names names = { 0 };
	struct stat status;
	struct error err;
	uint64_t bytes = 0;

	dir_list(&run->outbox, &names, &err);
	array_for_each(name, &names)
		if (fstatat(run->outbox.fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
			bytes += (uint64_t)status.st_size;
	return bytes;
}

static void remember_saved(void *context, struct digest digest)
{
	struct saved_entry *entry = array_add((struct saved_entries *)context);

	if (entry)
		entry->digest = digest;
}

static void record_saved(const struct rundir *run, struct saved_entries *saved, const struct shelf *shelf)
{
	const struct digest group = entry_digest(bytes_of(shelf->file), bytes_of(shelf->build));

	array_for_each(entry, saved) {
		entry->kind = (uint8_t)files_kind(shelf->file);
		for (size_t i = 0; i < sizeof group.bytes; i++)
			entry->digest.bytes[i] ^= group.bytes[i];
	}
	if (saved->count)
		rundir_append(run, SAVED_FILE, saved->items, saved->count * sizeof *saved->items);
}

static int compare_saved(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct saved_entry));
}

struct counts outbox_saved(const struct rundir *run)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	struct counts counts = { { 0 } };

	if (fs_read_file(run->work.fd, SAVED_FILE, 32 << 20, &content) < 0)
		return counts;

	const struct saved_entry *entries = (const struct saved_entry *)content.data;
	const size_t count = content.size / sizeof *entries;
	qsort(content.data, count, sizeof *entries, compare_saved);
	for (size_t i = 0; i < count; i++)
		if (entries[i].kind < FILE_KINDS && (!i || compare_saved(&entries[i - 1], &entries[i]) != 0))
			counts.of[entries[i].kind]++;
	return counts;
}

static bool is_final(const struct error *err)
{
	return err->code == EFBIG || err->code == EPROTO || err->code == EBADMSG;
}

static int publish_group(const struct outbox_request *request, struct store *store, char *const *names, size_t count,
			 struct outbox_result *result, struct error *err)
{
	const struct step *step = request->step;
	struct saved_entries saved = { 0 };
	struct publish_result published;
	int sources[MOST_SOURCES];
	struct publish_request publication = {
		.store = store,
		.name = step->settings.name,
		.sources = sources,
		.max_store = step->settings.max_store,
		.scratch = &request->run->work,
		.deadline = request->deadline,
		.saved = remember_saved,
		.context = &saved,
	};

	for (size_t i = 0; i < count; i++)
		if ((sources[publication.source_count] =
			     fs_open_regular(request->run->outbox.fd, names[i], O_RDONLY)) >= 0)
			publication.source_count++;
		else if (errno != ENOENT && errno != EINVAL && errno != ELOOP)
			return error_at(err, errno, "cannot open", &request->run->outbox, names[i]);
	if (!publication.source_count)
		return 0;

	const int outcome = publish(&publication, &published, err);
	if (outcome == 0)
		record_saved(request->run, &saved, &published.shelf);
	if (outcome == 0 && published.superseded)
		notes_add(&result->notes, NOTE_REMARK,
			  "left out what was forgotten or replaced in the store meanwhile");
	if (outcome == 0 && published.damaged)
		notes_add(&result->notes, NOTE_FAULT,
			  "dropped new entries that were damaged while they waited on the node");
	if (outcome == 0 && published.crowded)
		compaction_start(step, store, &published.shelf);
	free(saved.items);
	for (size_t i = 0; i < publication.source_count; i++)
		close(sources[i]);
	return outcome;
}

int outbox_save(const void *argument, void *result_memory, struct error *err)
{
	const struct outbox_request *request = argument;
	const struct dir *outbox = &request->run->outbox;
	struct outbox_result *result = result_memory;
	cleanup(names_free) struct names names = { 0 };
	cleanup_store struct store store = STORE_CLOSED;
	struct error failure;
	int outcome = 0;

	if (dir_list(outbox, &names, err) < 0 || !names.count)
		return 0;
	names_sort(&names);

	const bool located =
		store_locate(&store, request->step->settings.store, &request->step->context, &failure) == 0;
	if (located)
		text_copy(result->store, sizeof result->store, store.root.path);
	for (size_t first = 0, end = 0; first < names.count; first = end) {
		while (end < names.count && end - first < MOST_SOURCES &&
		       !strncmp(names.items[first], names.items[end], GROUP_LENGTH))
			end++;

		const bool saved = located && publish_group(request, &store, names.items + first, end - first, result,
							    &failure) == 0;
		if (!saved && !is_final(&failure)) {
			*err = failure;
			outcome = -1;
			continue;
		}
		if (!saved && !result->refused)
			notes_add(&result->notes, NOTE_COMMON_FAULT, "could not save: %s", failure.text);
		result->refused |= !saved;
		for (size_t i = first; i < end; i++)
			fs_remove_tree(outbox->fd, names.items[i]);
	}
	return outcome;
}

void outbox_start_save(struct child *child, const struct step *step, const struct rundir *run, int64_t deadline)
{
	const struct outbox_request request = { step, run, deadline == CLOCK_NEVER ? step_deadline(step) : deadline };
	const struct place place = sources_place(step, false);
	const int keep[] = { RUNDIR_FDS(run) };

	child_start(child, &(struct child_work){ outbox_save, &request, sizeof(struct outbox_result), keep,
						 COUNT_OF(keep), deadline, place.text, false });
}

void outbox_add_to_report(const struct outbox_result *result, struct report *report)
{
	if (*result->store)
		text_copy(report->store, sizeof report->store, result->store);
	report->incomplete |= result->refused;
	notes_merge(&report->notes, &result->notes);
}
