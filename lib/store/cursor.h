/* store/cursor.h: reads one segment's entries front to back, in large reads, and finds its way again after damage.
 * Damage is no failure: it sets `state`, and only sound entries come out. */
#pragma once
#include "store/layout.h"
#include "store/segment.h"

struct cursor {
	char *path;	  /* for messages */
	const char *name; /* its last part */
	struct stat status;
	enum segment_state state;
	const char *fault; /* the first damage, in words */
	bool has_header;
	struct segment_header header;
	uint64_t seed;

	/* The current entry. Its bytes last until the cursor moves. */
	struct segment_head head;
	struct segment_item item;
	uint64_t sound; /* entries loaded so far */
	bool ended;

	int fd;
	bool owns_fd;
	uint64_t next, end; /* of the entries */
	uint8_t *window;
	uint64_t window_offset;
	size_t window_size, window_capacity;
	uint8_t *large; /* a value that the window cannot hold */
	struct buffer last_key, last_switches;
};

#define cleanup_cursor cleanup(cursor_free)

/* Opens a segment of a shelf. Fails with EINVAL if `name` is not a regular file, and with EPERM if all can write it. */
struct cursor *cursor_open(const struct dir *dir, const char *name, const struct shelf *shelf, struct error *err);

/* Reads a local segment; `fd` stays the caller's. Without a `shelf` it goes by the header, and needs a sound one. */
struct cursor *cursor_open_fd(int fd, const char *path, const struct shelf *shelf, struct error *err);

/* Moves to the next entry whose key is sound. */
enum lookup cursor_next(struct cursor *cursor, struct error *err);

/* Then reads its value, so that many open cursors need not hold a large one each. */
enum verdict cursor_load(struct cursor *cursor, struct error *err);

/* Both in one, passing over the entries whose value is damaged. */
enum lookup cursor_next_sound(struct cursor *cursor, struct error *err);

/* Loads the entry that an item of the index promises. It may read ahead as far as `horizon`. cursor_next() is of no use
 * afterwards. */
enum verdict cursor_confirm(struct cursor *cursor, const struct segment_item *item, uint64_t horizon,
			    struct error *err);

/* Copies bytes of the file, and returns how many there were. */
ssize_t cursor_read(const struct cursor *cursor, void *data, size_t size, uint64_t offset, struct error *err);

void cursor_set_damaged(struct cursor *cursor, const char *fault);

/* A line that names a segment that is not sound, and says what is wrong with it. */
struct error cursor_describe(const struct cursor *cursor);

/* Sets the pointer to NULL. */
void cursor_free(struct cursor **cursor);
