#include "store/merge.h"

#include "util/number.h"
#include "util/text.h"

void merge_init(struct merge *merge, const struct shelf *shelf, const struct dir *scratch)
{
	*merge = (struct merge){ .shelf = *shelf,
				 .scratch = scratch,
				 .kind = files_kind(shelf->file),
				 .version_time = INT64_MIN,
				 .path_time = INT64_MIN };
	text_copy(merge->build.id, sizeof merge->build.id, shelf->build);
}

static const struct entry *entry_of(struct merge_input input)
{
	return &input.cursor->head.entry;
}

static bool precedes(struct merge_input a, struct merge_input b)
{
	return entry_compare(entry_of(a), entry_of(b)) < 0;
}

static void push(struct merge *merge, struct merge_input input)
{
	size_t at = merge->count++;

	for (; at && precedes(input, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
		merge->heap[at] = merge->heap[(at - 1) / 2];
	merge->heap[at] = input;
}

static struct merge_input pop(struct merge *merge)
{
	const struct merge_input top = merge->heap[0], last = merge->heap[--merge->count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < merge->count; at = child) {
		if (child + 1 < merge->count && precedes(merge->heap[child + 1], merge->heap[child]))
			child++;
		if (!precedes(merge->heap[child], last))
			break;
		merge->heap[at] = merge->heap[child];
	}
	merge->heap[at] = last;
	return top;
}

/* Notes how the input fared, and frees it. */
static int retire(struct merge *merge, struct merge_input input, struct error *err)
{
	cleanup_cursor struct cursor *cursor = input.cursor;
	int result = 0;

	if (cursor->state != SEGMENT_SOUND && input.own)
		return error_set(err, EIO, "a scratch file in %s", cursor_describe(cursor).text);
	if (cursor->state != SEGMENT_SOUND)
		result = names_add(&merge->faults, cursor_describe(cursor).text);
	else if (cursor->ended && !input.own)
		result = names_add(&merge->whole, cursor->name);
	return result < 0 ? error_errno(err, ENOMEM, "cannot read %s", cursor->path) : 0;
}

/* Takes an input that is not in the heap, and puts it there at its next entry. */
static int advance(struct merge *merge, struct merge_input input, struct error *err)
{
	const enum lookup found = cursor_next(input.cursor, err);

	if (found == LOOKUP_FAILED) {
		cursor_free(&input.cursor);
		return -1;
	}
	if (found == LOOKUP_NONE)
		return retire(merge, input, err);
	push(merge, input);
	return 0;
}

static int start(struct merge *merge, struct error *err)
{
	struct merge_input inputs[MERGE_WIDTH];
	const size_t count = merge->count;
	int result = 0;

	memcpy(inputs, merge->heap, sizeof inputs);
	merge->count = 0;
	merge->started = true;
	for (size_t i = 0; i < count; i++) {
		if (result < 0)
			cursor_free(&inputs[i].cursor);
		else
			result = advance(merge, inputs[i], err);
	}
	return result;
}

/* Sets the top of the heap against `current`. The loser moves on. */
static int challenge(struct merge *merge, struct error *err)
{
	struct merge_input input = pop(merge);
	const enum verdict value = cursor_load(input.cursor, err);

	if (value == VERDICT_FAILED) {
		cursor_free(&input.cursor);
		return -1;
	}
	merge->loaded += input.own ? 0 : input.cursor->item.length;
	if (value == VERDICT_SOUND &&
	    (!merge->current.cursor || entry_rank(merge->kind, entry_of(input), entry_of(merge->current)) > 0)) {
		const struct merge_input loser = merge->current;

		merge->current = input;
		input = loser;
	}
	return input.cursor ? advance(merge, input, err) : 0;
}

enum lookup merge_next(struct merge *merge, const struct cursor **at, struct error *err)
{
	const struct merge_input last = merge->current;

	merge->current.cursor = NULL;
	if ((!merge->started && start(merge, err) < 0) || (last.cursor && advance(merge, last, err) < 0))
		return LOOKUP_FAILED;
	while (merge->count && (!merge->current.cursor || !precedes(merge->current, merge->heap[0])))
		if (challenge(merge, err) < 0)
			return LOOKUP_FAILED;
	*at = merge->current.cursor;
	return *at ? LOOKUP_FOUND : LOOKUP_NONE;
}

int merge_into(struct merge *merge, struct builder *builder, struct error *err)
{
	const struct cursor *at;
	enum lookup found;

	while ((found = merge_next(merge, &at, err)) == LOOKUP_FOUND)
		if (builder_add(builder, &at->head.entry, err) < 0)
			return -1;
	return found;
}

static struct cursor *open_scratch(const struct merge *merge, int *fd, struct error *err)
{
	struct cursor *cursor = cursor_open_fd(*fd, merge->scratch->path, &merge->shelf, err);

	if (cursor) {
		cursor->owns_fd = true;
		take_fd(fd);
	}
	return cursor;
}

static int compare_sizes(const void *a, const void *b)
{
	const struct merge_input *first = a, *second = b;

	return ORDER(first->cursor->status.st_size, second->cursor->status.st_size);
}

/* Merges the smaller half of the inputs into one, while the larger half stands aside. */
static int fold(struct merge *merge, struct error *err)
{
	struct merge_input larger[MERGE_WIDTH / 2];
	cleanup_builder struct builder builder = { 0 };
	struct cursor *folded = NULL;

	if (!merge->scratch)
		return error_set(err, EINVAL, "cannot merge over %d segments without a local directory", MERGE_WIDTH);
	cleanup_close int fd = fs_open_scratch(merge->scratch, err);
	if (fd < 0 || builder_open(&builder, fd, merge->scratch->path, &merge->build, merge->shelf.file, err) < 0)
		return -1;

	qsort(merge->heap, merge->count, sizeof *merge->heap, compare_sizes);
	merge->count -= COUNT_OF(larger);
	memcpy(larger, merge->heap + merge->count, sizeof larger);
	if (merge_into(merge, &builder, err) == 0 && builder_finish(&builder, NULL, err) == 0)
		folded = open_scratch(merge, &fd, err);
	memcpy(merge->heap + merge->count, larger, sizeof larger);
	merge->count += COUNT_OF(larger);
	merge->started = false;
	if (!folded)
		return -1;
	merge->heap[merge->count++] = (struct merge_input){ folded, true };
	return 0;
}

static int add(struct merge *merge, struct merge_input input, struct error *err)
{
	if (merge->count == MERGE_WIDTH && fold(merge, err) < 0) {
		cursor_free(&input.cursor);
		return -1;
	}
	merge->heap[merge->count++] = input;
	return 0;
}

static void keep_latest(char *text, size_t size, int64_t *time, const char *other, int64_t other_time)
{
	if (*other && (other_time > *time || (other_time == *time && strcmp(other, text) > 0))) {
		text_copy(text, size, other);
		*time = other_time;
	}
}

int merge_add(struct merge *merge, struct cursor **cursor, struct error *err)
{
	const struct merge_input input = { *cursor, false };
	const struct segment_header *header = &input.cursor->header;

	*cursor = NULL;
	merge->inputs++;
	merge->bytes += (uint64_t)input.cursor->status.st_size;
	if (input.cursor->state != SEGMENT_FOREIGN) {
		if (*header->build.code)
			text_copy(merge->build.code, sizeof merge->build.code, header->build.code);
		keep_latest(merge->build.version, sizeof merge->build.version, &merge->version_time,
			    header->build.version, header->newest.time);
		keep_latest(merge->build.path, sizeof merge->build.path, &merge->path_time, header->build.path,
			    header->newest.time);
	}
	return add(merge, input, err);
}

int merge_add_scratch(struct merge *merge, int *fd, struct error *err)
{
	struct cursor *cursor = open_scratch(merge, fd, err);

	return cursor ? add(merge, (struct merge_input){ cursor, true }, err) : -1;
}

uint64_t merge_take_progress(struct merge *merge)
{
	const uint64_t before = merge->reported;

	merge->reported = merge->count || merge->current.cursor ? merge->loaded : merge->bytes;
	return merge->reported - before;
}

void merge_stop(struct merge *merge)
{
	struct error ignored;

	if (merge->current.cursor)
		retire(merge, merge->current, &ignored);
	merge->current.cursor = NULL;
	while (merge->count)
		retire(merge, merge->heap[--merge->count], &ignored);
}

void merge_free(struct merge *merge)
{
	merge_stop(merge);
	names_free(&merge->whole);
	names_free(&merge->faults);
}
