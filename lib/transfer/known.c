#include "transfer/known.h"

#include "miopen/kinds.h"
#include "miopen/reader.h"

#define SEEN_PREFIX "seen"

static int add_item(struct baseline *baseline, enum file_kind kind, const struct record *record, uint64_t generation,
		    enum baseline_state state, struct error *err)
{
	return baseline_add(baseline,
			    &(struct baseline_item){ .digest = entry_digest(record->key, (struct bytes){ 0 }),
						     .generation = generation,
						     .summary = record_summarize(kind, record),
						     .state = state },
			    err);
}

struct copied {
	struct baseline *given;
	enum file_kind kind;
};

static int add_copied(void *context, const struct record *record, struct error *err)
{
	const struct copied *copied = context;

	return add_item(copied->given, copied->kind, record, 0, BASELINE_GIVEN, err);
}

static void ignore_damage(void *context, const char *text)
{
	(void)context, (void)text;
}

/* Where no agent answered, the shim has given the user's own records itself, and has kept a copy. */
static int read_copied(struct baseline *given, const struct process *process, const char *file, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	cleanup_close int fd =
		dir_open_at(&dir, &process->home, GIVEN_DIR, err) < 0 ? -1 : fs_open_regular(dir.fd, file, O_RDONLY);
	struct copied copied = { .given = given, .kind = files_kind(file) };
	const struct reader_source source = {
		.kind = copied.kind, .dir = &dir, .path = file, .fd = fd, .scratch = &process->known
	};

	if (fd < 0)
		return errno == ENOENT ? 0 : error_errno(err, errno, "cannot read your own %s", file);
	if (reader_visit(&source,
			 &(struct reader_visitor){ .record = add_copied, .damage = ignore_damage, .context = &copied },
			 NULL, err) < 0)
		return -1;
	baseline_sort(given);
	return 0;
}

int known_read(struct known *known, const struct process *process, const char *file, struct error *err)
{
	if (baseline_read(&known->given, &process->known, process_flat_name(GIVEN_PREFIX, file).text, err) < 0 &&
	    (err->code != ENOENT || read_copied(&known->given, process, file, err) < 0))
		return -1;
	if (baseline_read(&known->seen, &process->known, process_flat_name(SEEN_PREFIX, file).text, err) < 0 &&
	    err->code != ENOENT)
		return -1;
	return 0;
}

const struct baseline_item *known_find(const struct known *known, struct bytes key)
{
	const struct digest digest = entry_digest(key, (struct bytes){ 0 });
	const struct baseline_item *seen = baseline_find(&known->seen, digest);

	return seen ? seen : baseline_find(&known->given, digest);
}

bool known_is_news(const struct baseline_item *item, enum file_kind kind, const struct record *record)
{
	return !item || item->state == BASELINE_ABSENT || record_changed(kind, record, item->summary);
}

int known_add(struct known *known, enum file_kind kind, const struct record *record, uint64_t generation,
	      enum baseline_state state, struct error *err)
{
	return add_item(&known->seen, kind, record, generation, state, err);
}

int known_write(struct known *known, const struct process *process, const char *file, struct error *err)
{
	return baseline_write(&known->seen, &process->known, process_flat_name(SEEN_PREFIX, file).text, err);
}

void known_free(struct known *known)
{
	baseline_free(&known->given);
	baseline_free(&known->seen);
}
