#include "store/meta.h"

#include <inttypes.h>
#include <stdarg.h>
#include <xxhash.h>

#include "store/layout.h"

enum {
	CHECKSUM_DIGITS = 16,
	LONGEST_LINE = 1024,
	LARGEST_FILE = 16 << 20
};

static int open_level(const struct store *store, const struct shelf_path *path, size_t depth, bool make,
		      struct dir *dir, struct error *err)
{
	cleanup_dir struct dir parent = DIR_CLOSED;

	if (layout_open_part(store, path, depth, dir, err) == 0)
		return 0;
	if (!make || depth == 1 || err->code != ENOENT || open_level(store, path, depth - 1, true, &parent, err) < 0 ||
	    store_add_dir(store, &parent, path->parts[depth - 1], err) < 0)
		return -1;
	return layout_open_part(store, path, depth, dir, err);
}

int meta_open(const struct store *store, const char *below, bool make, struct dir *dir, struct error *err)
{
	struct shelf_path path = { { STORE_FORMAT, META_DIRECTORY } };

	text_copy(path.parts[2], sizeof path.parts[2], below ? below : "");
	return open_level(store, &path, below ? 3 : 2, make, dir, err);
}

static struct short_text checksum_of(const char *line, size_t size)
{
	struct short_text digits;

	text_format(digits.text, sizeof digits.text, "%016" PRIx64 "\t", (uint64_t)XXH3_64bits(line, size));
	return digits;
}

int meta_add_line(struct buffer *content, struct error *err, const char *format, ...)
{
	char line[LONGEST_LINE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof line, format, arguments);
	va_end(arguments);

	const struct short_text checksum = checksum_of(line, strlen(line));

	if (buffer_join(content, bytes_of(checksum.text), bytes_of(line), bytes_of("\n")) < 0)
		return error_errno(err, ENOMEM, "cannot write in " META_DIRECTORY);
	return 0;
}

bool meta_split(char *line, char **fields, size_t count, uint64_t *numbers, size_t number_count)
{
	for (size_t i = 0; i < count; i++) {
		fields[i] = strsep(&line, "\t");
		if (!fields[i] || (i < number_count && !text_to_number(fields[i], &numbers[i])))
			return false;
	}
	return !line;
}

int meta_read(const struct dir *dir, const char *name, struct names *lines, bool *damaged, struct error *err)
{
	cleanup(buffer_free) struct buffer content = { 0 };

	*damaged = true;
	if (fs_read_file(dir->fd, name, LARGEST_FILE, &content) < 0)
		return errno == EINVAL || errno == ELOOP || errno == EFBIG
			       ? 0
			       : error_at(err, errno, "cannot read", dir, name);
	*damaged = !content.size;
	for (char *line = (char *)content.data, *const last = line + content.size, *end; line < last; line = end + 1) {
		end = memchr(line, '\n', (size_t)(last - line));
		end = end ? end : last;
		*end = '\0';

		const char *text = end - line > CHECKSUM_DIGITS ? line + CHECKSUM_DIGITS + 1 : NULL;
		if (!text || !text_starts_with(line, checksum_of(text, (size_t)(end - text)).text))
			*damaged = true;
		else if (names_add(lines, text) < 0)
			return error_at(err, ENOMEM, "cannot read", dir, name);
	}
	return 0;
}

int meta_write(struct temporary *file, const struct store *store, const struct dir *dir, const struct buffer *content,
	       struct error *err)
{
	if (temporary_open(file, store, dir, TEMPORARY_PLAIN, err) < 0)
		return -1;
	if (fs_write_at(file->fd, content->data, content->size, 0) < 0 || fsync(file->fd) < 0 ||
	    close(take_fd(&file->fd)) < 0)
		return error_at(err, errno, "cannot write a file in", dir, NULL);
	return 0;
}
