#include "store/follow.h"

#include "store/index.h"
#include "store/listing.h"

enum {
	LARGEST_FILE = 256 << 20
};

struct yielding {
	struct follow *follow;
	const struct look *look;
};

void follow_init(struct follow *follow, const struct shelf *shelf)
{
	*follow = (struct follow){ .shelf = *shelf, .kind = files_kind(shelf->file), .dir.fd = -1 };
}

/* Where the digest is, or would go. Digests are hashes already, and the capacity is a power of two. */
static struct met *slot_of(const struct follow *follow, struct digest digest)
{
	size_t at = (size_t)get_le64(digest.bytes) & (follow->capacity - 1);

	while (follow->met[at].generation && entry_compare_digests(&digest, &follow->met[at].digest))
		at = (at + 1) & (follow->capacity - 1);
	return &follow->met[at];
}

static int grow(struct follow *follow)
{
	struct follow larger = { .capacity = follow->capacity ? 2 * follow->capacity : 256 };

	if (!(larger.met = calloc(larger.capacity, sizeof *larger.met)))
		return -1;
	for (size_t i = 0; i < follow->capacity; i++)
		if (follow->met[i].generation)
			*slot_of(&larger, follow->met[i].digest) = follow->met[i];
	free(follow->met);
	follow->met = larger.met;
	follow->capacity = larger.capacity;
	return 0;
}

static bool outdates(const struct follow *follow, const struct segment_item *item, const struct met *met)
{
	if (item->generation != met->generation)
		return item->generation > met->generation;
	if (item->tombstone || met->tombstone)
		return !met->tombstone;
	/* Which of two tunings wins is for their values to say. Kernels and searches are as good from anyone. */
	return kind_traits(follow->kind)->is_tuning && (item->time != met->time || item->length != met->length);
}

bool follow_is_news(const struct follow *follow, const struct segment_item *item)
{
	return !follow->capacity || outdates(follow, item, slot_of(follow, item->digest));
}

static int fail_for_memory(const struct follow *follow, struct error *err)
{
	return error_errno(err, ENOMEM, "cannot follow %s", follow->shelf.file);
}

static int note_item(struct follow *follow, const struct segment_item *item, struct error *err)
{
	if (!item->generation || !follow_is_news(follow, item))
		return 0;
	if (follow->met_count >= follow->capacity / 4 * 3 && grow(follow) < 0)
		return fail_for_memory(follow, err);

	struct met *met = slot_of(follow, item->digest);
	follow->met_count += !met->generation;
	*met = (struct met){ .digest = item->digest,
			     .generation = item->generation,
			     .time = item->time,
			     .length = item->length,
			     .tombstone = item->tombstone };
	return 0;
}

int follow_note_segment(struct follow *follow, struct cursor *cursor, const char *name, struct error *err)
{
	cleanup_index struct index index = index_open(cursor, SIZE_MAX);
	struct segment_item item;
	enum lookup found;

	while ((found = index_next(&index, &item, err)) == LOOKUP_FOUND)
		if (note_item(follow, &item, err) < 0)
			return -1;
	return found == LOOKUP_FAILED ? -1 : names_add(&follow->read, name) < 0 ? fail_for_memory(follow, err) : 0;
}

static int yield(void *context, const struct cursor *at, struct error *err)
{
	const struct yielding *yielding = context;

	if (yielding->look->entry(yielding->look->context, &at->head.entry, err) < 0)
		return -1;
	return note_item(yielding->follow, &at->item, err);
}

static int read_news(struct follow *follow, struct cursor *cursor, const struct look *look, struct error *err)
{
	cleanup_index struct index index = index_open(cursor, SIZE_MAX);
	cleanup_items struct items news = { 0 };
	struct segment_item item;
	enum lookup found;

	while ((found = index_next(&index, &item, err)) == LOOKUP_FOUND)
		if (follow_is_news(follow, &item) && items_add(&news, &item, err) < 0)
			return -1;
	if (found == LOOKUP_FAILED)
		return -1;
	return items_read(&news, cursor, yield, &(struct yielding){ follow, look }, err);
}

static int read_segment(struct follow *follow, const char *name, struct look *look, struct error *err)
{
	cleanup_cursor struct cursor *cursor = cursor_open(&follow->dir, name, &follow->shelf, err);

	look->traffic->opened++;
	if (cursor ? read_news(follow, cursor, look, err) == 0 : err->code == EINVAL)
		return names_add(&follow->read, name) < 0 ? fail_for_memory(follow, err) : 0;
	/* A compaction took it, and the next listing has what it became. */
	look->complete = false;
	return err->code == ENOENT || err->code == ESTALE ? 0 : -1;
}

static bool is_listed(const char *name, const void *segments)
{
	return names_contain(segments, name);
}

static int check_trust(const struct dir *dir, struct error *err)
{
	struct stat status;

	if (fstat(dir->fd, &status) < 0)
		return error_at(err, errno, "cannot open", dir, NULL);
	return store_check_mode(dir->path, status.st_mode, err);
}

static int read_listed(struct follow *follow, const struct listing *listing, struct look *look, struct error *err)
{
	size_t opened = 0;

	look->complete = !listing->cut;
	/* A name that comes back, as after a repair or an eviction, may then be read again. */
	if (!listing->cut)
		names_keep(&follow->read, is_listed, &listing->segments);
	array_for_each(name, &listing->segments) {
		if (names_contain(&follow->read, *name))
			continue;
		if (opened == FOLLOW_MOST_SEGMENTS) {
			look->complete = false;
			break;
		}
		/* The directory may have been open for days. */
		if ((!opened++ && check_trust(&follow->dir, err) < 0) || read_segment(follow, *name, look, err) < 0)
			return -1;
	}
	return 0;
}

int follow_look(struct follow *follow, const struct store *store, struct look *look, struct error *err)
{
	cleanup_listing struct listing listing = { 0 };

	look->complete = false;
	if (follow->dir.fd < 0) {
		look->traffic->paths++;
		if (layout_open_shelf(store, &follow->shelf, &follow->dir, err) < 0) {
			look->complete = err->code == ENOENT;
			return look->complete ? 0 : -1;
		}
	}
	look->traffic->listings++;

	const int result =
		listing_take(&follow->dir, &listing, err) < 0 ? -1 : read_listed(follow, &listing, look, err);
	/* gc may have removed the shelf, and a saver made another. */
	if (result < 0 || !listing.segments.count)
		dir_close(&follow->dir);
	return result;
}

/* The file has the size of the names, the names with a NUL after each, and then the items. */
int follow_write(const struct follow *follow, const struct dir *dir, const char *name, struct error *err)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	int result = buffer_append(&content, &(uint64_t){ 0 }, sizeof(uint64_t));

	array_for_each(segment, &follow->read)
		result |= buffer_append(&content, *segment, strlen(*segment) + 1);
	if (result == 0)
		put_le64(content.data, content.size);
	for (size_t i = 0; i < follow->capacity; i++)
		if (follow->met[i].generation)
			result |= buffer_append(&content, &follow->met[i], sizeof follow->met[i]);
	return result < 0 ? fail_for_memory(follow, err) : fs_replace(dir, name, content.data, content.size, err);
}

int follow_read(struct follow *follow, const struct dir *dir, const char *name, struct error *err)
{
	cleanup(buffer_free) struct buffer content = { 0 };

	if (fs_read_file(dir->fd, name, LARGEST_FILE, &content) < 0)
		return error_at(err, errno, "cannot read", dir, name);

	size_t at = sizeof(uint64_t);
	const uint64_t names_end = content.size < at ? 0 : get_le64(content.data);
	for (; at < names_end && at < content.size; at += strlen((const char *)content.data + at) + 1)
		if (names_add(&follow->read, (const char *)content.data + at) < 0)
			return fail_for_memory(follow, err);
	for (struct met met; at + sizeof met <= content.size; at += sizeof met) {
		memcpy(&met, content.data + at, sizeof met);
		if (note_item(follow,
			      &(struct segment_item){ .digest = met.digest,
						      .generation = met.generation,
						      .time = met.time,
						      .length = met.length,
						      .tombstone = met.tombstone },
			      err) < 0)
			return -1;
	}
	return 0;
}

void follow_free(struct follow *follow)
{
	dir_close(&follow->dir);
	names_free(&follow->read);
	free(follow->met);
	follow->met = NULL;
	follow->met_count = follow->capacity = 0;
}

struct follow *follows_get(struct follows *follows, const struct shelf *shelf, struct error *err)
{
	array_for_each(follow, follows)
		if (!strcmp(follow->shelf.file, shelf->file) && !strcmp(follow->shelf.build, shelf->build))
			return follow;

	struct follow *added = array_add(follows);
	if (added)
		follow_init(added, shelf);
	else
		error_errno(err, ENOMEM, "cannot follow %s", shelf->file);
	return added;
}

void follows_free(struct follows *follows)
{
	array_for_each(follow, follows)
		follow_free(follow);
	free(follows->items);
	*follows = (struct follows){ 0 };
}
