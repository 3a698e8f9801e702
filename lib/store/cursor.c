#include "store/cursor.h"

#include <xxhash.h>

#include "util/heartbeat.h"
#include "util/number.h"
#include "util/text.h"

enum {
	/* Holds any head with its key, and is still in the processor's cache when its entries are used. */
	WINDOW_SIZE = 256 << 10,
	/* More than any entry, so a file that has none in so many bytes is not worth reading on. */
	LONGEST_GAP = 2 * RECORD_MAX_VALUE,
};

void cursor_set_damaged(struct cursor *cursor, const char *fault)
{
	if (cursor->state != SEGMENT_SOUND)
		return;
	cursor->state = SEGMENT_DAMAGED;
	cursor->fault = fault;
}

static size_t held_from(const struct cursor *cursor, uint64_t offset)
{
	const uint64_t end = cursor->window_offset + cursor->window_size;

	return offset >= cursor->window_offset && offset < end ? (size_t)(end - offset) : 0;
}

static const uint8_t *held_at(const struct cursor *cursor, uint64_t offset)
{
	return cursor->window + (offset - cursor->window_offset);
}

ssize_t cursor_read(const struct cursor *cursor, void *data, size_t size, uint64_t offset, struct error *err)
{
	const size_t held = least(held_from(cursor, offset), size);

	if (held)
		memmove(data, held_at(cursor, offset), held);
	const ssize_t got = fs_read_at(cursor->fd, (uint8_t *)data + held, size - held, offset + held);
	return got < 0 ? error_errno(err, errno, "cannot read %s", cursor->path) : (ssize_t)held + got;
}

static enum verdict sound_if(bool condition)
{
	return condition ? VERDICT_SOUND : VERDICT_UNSOUND;
}

/* Brings `size` bytes into the window, and what follows up to `end`. */
static enum verdict fetch(struct cursor *cursor, uint64_t offset, size_t size, struct error *err)
{
	if (offset > cursor->end || size > cursor->end - offset)
		return VERDICT_UNSOUND;
	if (held_from(cursor, offset) >= size)
		return VERDICT_SOUND;

	const size_t wanted = least(cursor->window_capacity, cursor->end - offset);
	const ssize_t got = cursor_read(cursor, cursor->window, wanted, offset, err);

	cursor->window_offset = offset;
	cursor->window_size = got < 0 ? 0 : (size_t)got;
	return got < 0 ? VERDICT_FAILED : sound_if((size_t)got >= size);
}

static int read_header(struct cursor *cursor, const struct shelf *shelf, struct error *err)
{
	const uint64_t size = (uint64_t)cursor->status.st_size;
	const struct segment_header *header = &cursor->header;

	/* A small segment takes one read in all. Of a large one, the caller may want only the index. */
	cursor->end = size <= WINDOW_SIZE ? size : SEGMENT_MAX_HEADER;
	if (fetch(cursor, 0, 1, err) == VERDICT_FAILED)
		return -1;
	cursor->end = 0;
	cursor->state = segment_get_header((struct bytes){ cursor->window, cursor->window_size }, &cursor->header);
	cursor->has_header = cursor->state == SEGMENT_SOUND;

	if (cursor->state == SEGMENT_DAMAGED) {
		cursor->fault = size ? "its header is unreadable" : "it is empty";
		if (shelf) {
			cursor->seed = segment_seed(shelf->build, shelf->file);
			cursor->end = size;
		}
	} else if (cursor->has_header) {
		const uint64_t expected = header->index_offset + segment_index_size(header->entries);

		if (shelf && (strcmp(header->build.id, shelf->build) != 0 || strcmp(header->file, shelf->file) != 0)) {
			cursor->state = SEGMENT_FOREIGN;
			return 0;
		}
		cursor->seed = segment_seed(header->build.id, header->file);
		cursor->next = header->size;
		cursor->end = least(header->index_offset, size);
		if (size != expected)
			cursor_set_damaged(cursor, size < expected ? "it is cut short" : "it has bytes after its end");
	}
	return 0;
}

static struct cursor *start(int fd, const struct stat *status, const char *path, const struct shelf *shelf,
			    struct error *err)
{
	struct cursor *cursor = calloc(1, sizeof *cursor);

	if (cursor) {
		cursor->fd = fd;
		cursor->status = *status;
		cursor->path = strdup(path);
		cursor->window_capacity = least((uint64_t)status->st_size + 1, WINDOW_SIZE);
		cursor->window = malloc(cursor->window_capacity);
	}
	if (!cursor || !cursor->path || !cursor->window) {
		error_errno(err, ENOMEM, "cannot read %s", path);
	} else if (read_header(cursor, shelf, err) == 0) {
		cursor->name = basename(cursor->path);
		return cursor;
	}
	cursor_free(&cursor);
	return NULL;
}

struct cursor *cursor_open(const struct dir *dir, const char *name, const struct shelf *shelf, struct error *err)
{
	cleanup_close int fd = openat(dir->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct cursor *cursor = NULL;
	char path[PATH_MAX];
	struct stat status;

	text_format(path, sizeof path, "%s/%s", dir->path, name);
	if (fd < 0 ? errno != ELOOP && errno != ENXIO : fstat(fd, &status) < 0)
		error_errno(err, errno, "cannot open %s", path);
	else if (fd < 0 || !S_ISREG(status.st_mode))
		error_set(err, EINVAL, "%s is not a regular file", path);
	else if (store_check_mode(path, status.st_mode, err) == 0)
		cursor = start(fd, &status, path, shelf, err);
	if (cursor) {
		cursor->owns_fd = true;
		take_fd(&fd);
	}
	return cursor;
}

struct cursor *cursor_open_fd(int fd, const char *path, const struct shelf *shelf, struct error *err)
{
	struct stat status;

	if (fstat(fd, &status) == 0)
		return start(fd, &status, path, shelf, err);
	error_errno(err, errno, "cannot read %s", path);
	return NULL;
}

static void point_at_key(struct cursor *cursor)
{
	struct entry *entry = &cursor->head.entry;

	entry->record.key.data = held_at(cursor, cursor->item.offset) + SEGMENT_HEAD_SIZE;
	entry->switches.data = entry->record.key.data + entry->record.key.size;
}

static enum verdict read_head(struct cursor *cursor, uint64_t offset, struct error *err)
{
	const enum verdict found = fetch(cursor, offset, SEGMENT_HEAD_SIZE, err);

	free(cursor->large);
	cursor->large = NULL;
	if (found != VERDICT_SOUND)
		return found;
	if (!segment_get_head(held_at(cursor, offset), &cursor->head, cursor->seed, offset))
		return VERDICT_UNSOUND;
	cursor->item = segment_item_of(&cursor->head, offset);
	return sound_if(cursor->item.length <= cursor->end - offset);
}

static enum verdict read_key(struct cursor *cursor, struct error *err)
{
	const struct entry *entry = &cursor->head.entry;
	const enum verdict found =
		fetch(cursor, cursor->item.offset, cursor->item.length - entry->record.value.size, err);

	if (found != VERDICT_SOUND)
		return found;
	point_at_key(cursor);
	const struct digest digest = entry_digest(entry->record.key, entry->switches);
	return sound_if(!memcmp(&digest, &cursor->head.digest, sizeof digest));
}

/* Moves `next` on to the next marker, or to where the search for one should go on. */
static int skip_to_marker(struct cursor *cursor, struct error *err)
{
	const enum verdict found = fetch(cursor, ++cursor->next, SEGMENT_HEAD_SIZE, err);

	if (found != VERDICT_SOUND) {
		cursor->next = cursor->end;
		return found == VERDICT_FAILED ? -1 : 0;
	}
	const uint8_t *from = held_at(cursor, cursor->next);
	const size_t size = held_from(cursor, cursor->next);
	const uint8_t *marker = memmem(from, size, SEGMENT_MARKER, 4);
	cursor->next += marker ? (size_t)(marker - from) : size - 3;
	return 0;
}

/* The entry must follow the last, and then becomes that. */
static enum verdict take_in_order(struct cursor *cursor, struct error *err)
{
	const struct entry last = { .record.key = buffer_bytes(&cursor->last_key),
				    .switches = buffer_bytes(&cursor->last_switches) };
	const struct entry *entry = &cursor->head.entry;

	if (entry_compare(entry, &last) <= 0) {
		cursor_set_damaged(cursor, "its entries are out of order");
		return VERDICT_UNSOUND;
	}
	cursor->last_key.size = cursor->last_switches.size = 0;
	if (buffer_append(&cursor->last_key, entry->record.key.data, entry->record.key.size) < 0 ||
	    buffer_append(&cursor->last_switches, entry->switches.data, entry->switches.size) < 0)
		return error_errno(err, ENOMEM, "cannot read %s", cursor->path);
	return VERDICT_SOUND;
}

enum lookup cursor_next(struct cursor *cursor, struct error *err)
{
	uint64_t gap_start = cursor->next;

	while (cursor->next < cursor->end && cursor->next - gap_start < LONGEST_GAP) {
		enum verdict found = read_head(cursor, cursor->next, err);

		if (found == VERDICT_SOUND) {
			gap_start = cursor->next += cursor->item.length;
			found = read_key(cursor, err);
			if (found == VERDICT_SOUND)
				found = take_in_order(cursor, err);
		} else if (found == VERDICT_UNSOUND && skip_to_marker(cursor, err) < 0) {
			return LOOKUP_FAILED;
		}
		if (found != VERDICT_UNSOUND)
			return found == VERDICT_SOUND ? LOOKUP_FOUND : LOOKUP_FAILED;
		cursor_set_damaged(cursor, "a checksum is wrong");
	}
	if (cursor->sound != cursor->header.entries)
		cursor_set_damaged(cursor, "it does not hold as many entries as its header says");
	cursor->ended = true;
	return LOOKUP_NONE;
}

static enum verdict read_value(struct cursor *cursor, struct error *err)
{
	struct bytes *value = &cursor->head.entry.record.value;
	const uint64_t offset = cursor->item.offset + cursor->item.length - value->size;

	if (cursor->item.length <= cursor->window_capacity) {
		const enum verdict found = fetch(cursor, cursor->item.offset, cursor->item.length, err);

		point_at_key(cursor);
		value->data = held_at(cursor, offset);
		return found;
	}
	value->data = cursor->large = malloc(value->size);
	if (!cursor->large)
		return error_errno(err, ENOMEM, "cannot read %s", cursor->path);
	const ssize_t got = cursor_read(cursor, cursor->large, value->size, offset, err);
	return got < 0 ? VERDICT_FAILED : sound_if((size_t)got == value->size);
}

enum verdict cursor_load(struct cursor *cursor, struct error *err)
{
	const struct bytes *value = &cursor->head.entry.record.value;
	const enum verdict found = read_value(cursor, err);

	heartbeat();
	if (found == VERDICT_FAILED)
		return VERDICT_FAILED;
	if (found == VERDICT_UNSOUND || XXH3_64bits(value->data, value->size) != cursor->head.value_checksum) {
		cursor_set_damaged(cursor, "a checksum is wrong");
		return VERDICT_UNSOUND;
	}
	cursor->sound++;
	return VERDICT_SOUND;
}

enum lookup cursor_next_sound(struct cursor *cursor, struct error *err)
{
	enum lookup found;

	while ((found = cursor_next(cursor, err)) == LOOKUP_FOUND) {
		const enum verdict value = cursor_load(cursor, err);

		if (value != VERDICT_UNSOUND)
			return value == VERDICT_SOUND ? LOOKUP_FOUND : LOOKUP_FAILED;
	}
	return found;
}

enum verdict cursor_confirm(struct cursor *cursor, const struct segment_item *item, uint64_t horizon, struct error *err)
{
	const uint64_t end = cursor->end;

	cursor->end = least(end, horizon);

	enum verdict found = read_head(cursor, item->offset, err);

	if (found == VERDICT_SOUND)
		found = sound_if(!segment_compare_items(item, &cursor->item) &&
				 item->generation == cursor->item.generation &&
				 item->tombstone == cursor->item.tombstone);
	if (found == VERDICT_SOUND)
		found = read_key(cursor, err);
	if (found == VERDICT_SOUND)
		found = cursor_load(cursor, err);
	cursor->end = end;
	return found;
}

struct error cursor_describe(const struct cursor *cursor)
{
	const struct segment_header *header = &cursor->header;
	struct error line;

	if (cursor->state == SEGMENT_NEWER)
		error_set(&line, EPROTO, "%s is of a newer format and was skipped; upgrade miopen-cache", cursor->path);
	else if (cursor->state == SEGMENT_FOREIGN)
		error_set(&line, EBADMSG, "%s belongs to %s of build %s and was skipped", cursor->path, header->file,
			  header->build.id);
	else if (cursor->ended && cursor->sound < header->entries)
		error_set(&line, EBADMSG, "%s is damaged: %s (%llu of %llu entries lost)", cursor->path, cursor->fault,
			  (unsigned long long)(header->entries - cursor->sound), (unsigned long long)header->entries);
	else
		error_set(&line, EBADMSG, "%s is damaged: %s", cursor->path, cursor->fault);
	return line;
}

void cursor_free(struct cursor **pointer)
{
	struct cursor *cursor = *pointer;

	if (!cursor)
		return;
	if (cursor->owns_fd)
		close_fd(&cursor->fd);
	buffer_free(&cursor->last_key);
	buffer_free(&cursor->last_switches);
	free(cursor->large);
	free(cursor->window);
	free(cursor->path);
	free(cursor);
	*pointer = NULL;
}
