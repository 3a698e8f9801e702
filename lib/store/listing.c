#include "store/listing.h"

#include <dirent.h>

#include "util/text.h"

/* Sorts behind the hexadecimal digits that other names consist of. */
#define MERGED_PREFIX 'm'

struct segment_name listing_merged_name(uint64_t size)
{
	struct segment_name name;

	text_format(name.text, sizeof name.text, "%c%02d%.29s" SEGMENT_SUFFIX, MERGED_PREFIX,
		    64 - __builtin_clzll(size | 1), fs_random_name().text);
	return name;
}

bool listing_is_merged(const char *name)
{
	return *name == MERGED_PREFIX;
}

static int read_names(DIR *stream, struct listing *listing)
{
	const struct dirent *entry;

	for (size_t count = 0; (errno = 0, entry = readdir(stream)); count++) {
		listing->cut = count == LISTING_MOST_NAMES;
		if (listing->cut)
			break;
		/* A listing of a changing directory may repeat a name. */
		if (segment_is_name(entry->d_name) && names_add_once(&listing->segments, entry->d_name) < 0)
			return ENOMEM;
	}
	return errno;
}

static int compare_descending(const void *a, const void *b)
{
	return strcmp(*(char *const *)b, *(char *const *)a);
}

int listing_take(const struct dir *dir, struct listing *listing, struct error *err)
{
	/* Opening it again makes a network file system check what it has cached. */
	cleanup_close int fd = openat(dir->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	int code = errno;

	listing_free(listing);
	if (stream) {
		take_fd(&fd);
		code = read_names(stream, listing);
		closedir(stream);
	}
	if (code && code != ENOENT)
		return error_at(err, code, "cannot list", dir, NULL);
	array_sort(&listing->segments, compare_descending);
	return 0;
}

void listing_free(struct listing *listing)
{
	names_free(&listing->segments);
	*listing = (struct listing){ 0 };
}
