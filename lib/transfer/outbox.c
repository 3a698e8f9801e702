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

static void name_segment(char name[NAME_MAX], const struct build *build, const char *file)
{
	const struct digest group = entry_digest(bytes_of(file), bytes_of(build->id));

	text_hex(name, &group, sizeof group);
	text_append(name, NAME_MAX, ".%s", fs_random_name().text);
}

int outbox_link(const struct rundir *run, const struct build *build, const char *file, const char *path,
		struct error *err)
{
	char name[NAME_MAX];

	name_segment(name, build, file);
	return linkat(run->work.fd, path, run->outbox.fd, name, 0) < 0
		       ? error_at(err, errno, "cannot create", &run->outbox, name)
		       : 0;
}

int outbox_add(const struct rundir *run, const struct build *build, const char *file, struct spool *spool,
	       struct error *err)
{
	char name[NAME_MAX];

	name_segment(name, build, file);
	return spool_save(spool, &run->outbox, name, err);
}

static void remember_saved(void *context, struct digest digest)
{
	array_push((struct saved_entries *)context, (struct saved_entry){ .digest = digest });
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
	struct counts counts = { 0 };

	if (fs_read_file(run->work.fd, SAVED_FILE, 32 << 20, &content) < 0)
		return counts;

	const struct saved_entry *entries = (const struct saved_entry *)content.data;
	const size_t count = content.size / sizeof *entries;
	qsort(content.data, count, sizeof *entries, compare_saved);
	for (size_t i = 0; i < count; i++)
		if (entries[i].kind < FILE_KINDS && (!i || compare_saved(&entries[i - 1], &entries[i]) != 0))
			counts_add(&counts, entries[i].kind, 1);
	return counts;
}

/* Segments of one build and file, open. */
struct group {
	char *const *names;
	size_t name_count;
	int sources[MOST_SOURCES];
	size_t source_count;
	struct shelf shelf; /* all zeroes if no segment has a sound header */
};

static void close_group(struct group *group)
{
	while (group->source_count)
		close(group->sources[--group->source_count]);
}

static int open_group(const struct outbox_request *request, struct group *group, struct error *err)
{
	const struct dir *outbox = &request->run->outbox;

	for (size_t i = 0; i < group->name_count; i++) {
		const int fd = fs_open_regular(outbox->fd, group->names[i], O_RDONLY);

		if (fd < 0 && errno != ENOENT && errno != EINVAL && errno != ELOOP)
			return error_at(err, errno, "cannot open", outbox, group->names[i]);
		if (fd < 0)
			continue;
		group->sources[group->source_count++] = fd;
		if (*group->shelf.file)
			continue;

		cleanup_cursor struct cursor *cursor = cursor_open_fd(fd, outbox->path, NULL, err);
		if (!cursor)
			return -1;
		if (cursor->has_header)
			group->shelf =
				shelf_of(request->step->settings.name, cursor->header.file, cursor->header.build.id);
	}
	return 0;
}

/* One time through some of the outbox. */
struct round {
	const struct outbox_request *request;
	struct store *store;
	const struct names *names; /* sorted */
	int (*send)(struct round *round, const struct group *group, struct error *err);
	void *context;
	struct names stuck; /* builds whose kernels did not get through */
};

static int take_group(struct round *round, struct group *group, bool kernels, struct error *err)
{
	if (open_group(round->request, group, err) < 0)
		return -1;

	const struct kind *kind = files_traits(group->shelf.file);
	/* A find record names kernels that its reader would have to compile. A tuning is too dear to wait for them. */
	if (kind->holds_kernels != kernels ||
	    (!kernels && !kind->is_tuning && names_contain(&round->stuck, group->shelf.build)))
		return 0;
	if (round->send(round, group, err) == 0)
		return 0;
	if (kernels)
		names_add_once(&round->stuck, group->shelf.build);
	return -1;
}

/* Kernels go first. `err` gets the first failure, and the other groups still have their try. */
static int run_round(struct round *round, struct error *err)
{
	const struct names *names = round->names;
	struct error later;
	int outcome = 0;

	for (int pass = 0; pass < 2; pass++) {
		for (size_t first = 0, end = 0; first < names->count; first = end) {
			while (end < names->count && end - first < MOST_SOURCES &&
			       !strncmp(names->items[first], names->items[end], GROUP_LENGTH))
				end++;

			cleanup(close_group) struct group group = { .names = names->items + first,
								    .name_count = end - first };
			if (take_group(round, &group, pass == 0, outcome ? &later : err) < 0)
				outcome = -1;
		}
	}
	names_free(&round->stuck);
	return outcome;
}

static struct publish_request request_for(const struct round *round, const struct group *group)
{
	const struct outbox_request *request = round->request;

	return (struct publish_request){
		.store = round->store,
		.name = request->step->settings.name,
		.sources = group->sources,
		.source_count = group->source_count,
		.room = room_terms_of_step(&request->step->settings, step_origin(request->step).job),
		.scratch = &request->run->work,
		.deadline = request->deadline,
	};
}

static void tell_outcome(const struct publish_result *published, struct notes *notes)
{
	if (published->superseded)
		notes_add(notes, NOTE_REMARK, "left out what was forgotten or replaced in the store meanwhile");
	if (published->outranked)
		notes_add(notes, NOTE_COMMON_FAULT,
			  "the store kept another job's value for %s that this job tuned without having seen it; "
			  "tune again to replace it",
			  text_count(published->outranked, "perf record").text);
	if (published->damaged)
		notes_add(notes, NOTE_FAULT, "dropped new entries that were damaged while they waited on the node");
}

static void give_up(struct outbox_result *result, const struct error *why)
{
	if (!result->refused)
		notes_add(&result->notes, NOTE_COMMON_FAULT, "could not save: %s", why->text);
	result->refused = true;
}

static void remove_names(const struct rundir *run, char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fs_remove_tree(run->outbox.fd, names[i]);
}

static int save_group(struct round *round, const struct group *group, struct error *err)
{
	struct publish_request request = request_for(round, group);
	struct outbox_result *result = round->context;
	struct publish_result published = { 0 };
	struct saved_entries saved = { 0 };

	request.saved = remember_saved;
	request.context = &saved;

	const bool failed = group->source_count && publish(&request, &published, err) < 0;
	if (!failed) {
		record_saved(round->request->run, &saved, &published.shelf);
		tell_outcome(&published, &result->notes);
	}
	free(saved.items);
	if (failed && !err->refusal)
		return -1;
	if (failed)
		give_up(result, err);
	remove_names(round->request->run, group->names, group->name_count);
	if (published.crowded)
		compaction_start(round->store, &published.shelf);
	return 0;
}

int outbox_save(const void *argument, void *result_memory, struct error *err)
{
	const struct outbox_request *request = argument;
	struct outbox_result *result = result_memory;
	cleanup(names_free) struct names names = { 0 };
	cleanup_store struct store store = STORE_CLOSED;

	if (dir_list(&request->run->outbox, &names, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (!names.count)
		return 0;
	names_sort(&names);
	if (store_locate(&store, request->step->settings.store, &request->step->context, err) < 0) {
		if (!err->refusal)
			return -1;
		give_up(result, err);
		remove_names(request->run, names.items, names.count);
		return 0;
	}
	text_copy(result->store, sizeof result->store, store.root.path);

	struct round round = {
		.request = request, .store = &store, .names = &names, .send = save_group, .context = result
	};
	return run_round(&round, err);
}

static int show_group(struct round *round, const struct group *group, struct error *err)
{
	const struct publish_request request = request_for(round, group);
	struct outbox_sharing *sharing = round->context;
	struct publish_result published = { 0 };

	/* What is damaged or refused is for a save to tell of. */
	if (*group->shelf.file) {
		struct follow *follow = follows_get(sharing->follows, &group->shelf, err);

		if (!follow ||
		    (publish_live(&request, follow, &sharing->traffic, &published, err) < 0 && !err->refusal))
			return -1;
	}
	if (published.crowded)
		compaction_start(round->store, &published.shelf);
	for (size_t i = 0; i < group->name_count; i++)
		if (names_add(&sharing->shown, group->names[i]) < 0)
			return error_at(err, ENOMEM, "cannot list", &round->request->run->outbox, NULL);
	return 0;
}

bool outbox_has_unshown(const struct rundir *run, const struct outbox_sharing *sharing)
{
	cleanup(names_free) struct names all = dir_names(&run->outbox);
	array_for_each(name, &all)
		if (!names_contain_sorted(&sharing->shown, *name))
			return true;
	return false;
}

int outbox_show(const struct outbox_request *request, struct outbox_sharing *sharing, struct error *err)
{
	cleanup(names_free) struct names all = { 0 }, unseen = { 0 }, before = sharing->shown;
	const struct dir *outbox = &request->run->outbox;

	sharing->shown = (struct names){ 0 };
	if (dir_list(outbox, &all, err) < 0)
		return -1;
	names_sort(&all);
	array_for_each(name, &all)
		if (names_add(names_contain_sorted(&before, *name) ? &sharing->shown : &unseen, *name) < 0)
			return error_at(err, ENOMEM, "cannot list", outbox, NULL);

	struct round round = {
		.request = request, .store = sharing->store, .names = &unseen, .send = show_group, .context = sharing
	};
	const int result = run_round(&round, err);

	names_sort(&sharing->shown);
	return result;
}

void outbox_start_save(struct child *child, const struct step *step, const struct rundir *run, int64_t deadline)
{
	const struct outbox_request request = { .step = step,
						.run = run,
						.deadline = deadline == CLOCK_NEVER ? step_deadline(step) : deadline };

	child_start(child, &(struct child_work){ .run = outbox_save,
						 .argument = &request,
						 .result_size = sizeof(struct outbox_result),
						 .rundir = run,
						 .deadline = deadline,
						 .storage = sources_storage(step, false).text });
}

void outbox_add_to_report(const struct outbox_result *result, struct report *report)
{
	if (*result->store)
		text_copy(report->store, sizeof report->store, result->store);
	report->incomplete |= result->refused;
	notes_merge(&report->notes, &result->notes);
}
