/* Find and perf files: locked for each access, appended to for a new key, and replaced whole for a changed one. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "internal.h"

struct textdb textdb_named(const char *ending)
{
	const char *path = path_of_records(ending);

	return (struct textdb){ .path = path, .lock_path = path_of_lock(path) };
}

static bool failed(const char *path)
{
	warn("%s", path);
	return false;
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static const char *own_name(const char *path, const char *ending)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, HOST_NAME_MAX);
	return format("%s.%s.%d%s", path, host, getpid(), ending);
}

static bool write_file(const char *path, const char *mode, const char *text)
{
	FILE *file = fopen(path, mode);

	if (!file)
		return failed(path);
	const bool written = fputs(text, file) >= 0;
	return (fclose(file) == 0 && written) || failed(path);
}

/* Returns the descriptor that holds the lock, or -1. */
static int lock(const struct textdb *db)
{
	const struct flock whole = { .l_type = F_WRLCK };
	const int fd = open(db->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);

	if (fd < 0 || fcntl(fd, F_SETLKW, &whole) < 0) {
		warn("Db lock has failed to lock: %s", db->lock_path);
		return -1;
	}
	fchmod(fd, 0777);
	if (like_rocm7) {
		const char *shared = format("%s.fslock", db->lock_path), *own = own_name(shared, "");

		if (write_file(own, "we", "") && link(own, shared) < 0 && errno != EEXIST)
			warn("%s", shared);
	}
	return fd;
}

static void unlock(const struct textdb *db, int fd)
{
	if (like_rocm7) {
		const char *shared = format("%s.fslock", db->lock_path);

		unlink(shared);
		unlink(own_name(shared, ""));
	}
	close(fd);
}

/* An absent file reads as empty. The caller frees the text. */
static char *read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t capacity = 0;

	if (!file || getdelim(&text, &capacity, '\0', file) < 0) {
		free(text);
		text = format("%s", "");
	}
	if (file)
		fclose(file);
	return text;
}

static int compare_keys(const void *left, const void *right)
{
	const char *a = left, *b = right;
	const size_t length_a = strcspn(a, "="), length_b = strcspn(b, "=");

	return length_a == length_b ? memcmp(a, b, length_a) : length_a < length_b ? -1 : 1;
}

/* tsearch keeps the first line of a key, as MIOpen does. */
static void load_if_stale(struct textdb *db)
{
	if (db->loaded_at) {
		char *stamp = read_file(format("%s.time", db->path));
		const bool stale = strtoll(stamp, NULL, 10) > db->loaded_at;

		free(stamp);
		if (!stale)
			return;
	}
	char *text = read_file(db->path), *rest;

	tdestroy(db->lines, free);
	db->lines = NULL;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		if (!strchr(line, '='))
			warnx("Ill-formed record: key not found: %s", db->path);
		else
			tsearch(format("%s", line), &db->lines, compare_keys);
	}
	free(text);
	db->loaded_at = now();
}

struct textdb textdb_of_system(const char *ending)
{
	struct textdb db = { .path = format("%s/%s.%s", system_directory(), gpu_name(), ending) };

	load_if_stale(&db);
	return db;
}

const char *textdb_recall(const struct textdb *db, const char *key)
{
	char *const *line = tfind(key, &db->lines, compare_keys);

	return line ? strchr(*line, '=') + 1 : NULL;
}

bool textdb_find(struct textdb *db, const char *key, const char **values)
{
	const int fd = lock(db);

	if (fd < 0)
		return false;
	load_if_stale(db);
	*values = textdb_recall(db, key);
	unlock(db, fd);
	return true;
}

static bool stamp(const struct textdb *db)
{
	chmod(db->path, 0777);
	return write_file(format("%s.time", db->path), "we", format("%lld", now()));
}

static bool replace(const struct textdb *db, const char *text)
{
	const char *temp = like_rocm7 ? own_name(db->path, ".temp") : format("%s.temp", db->path);

	if (!write_file(temp, "we", text))
		return false;
	if (!like_rocm7)
		unlink(db->path);
	return rename(temp, db->path) == 0 || failed(db->path);
}

static bool store_line(const struct textdb *db, const char *line)
{
	char *text = read_file(db->path), *at = text;
	const size_t key_length = strcspn(line, "=") + 1;
	bool stored;

	while (at && strncmp(at, line, key_length) != 0)
		if ((at = strchr(at, '\n')))
			at++;
	if (at) {
		const char *end = strchrnul(at, '\n');
		char *changed = format("%.*s%s%s", (int)(at - text), text, line, *end ? end + 1 : end);

		stored = replace(db, changed);
		free(changed);
	} else {
		stored = write_file(db->path, "ae", line);
	}
	free(text);
	return stored;
}

bool textdb_store(struct textdb *db, const char *key, const char *values)
{
	const int fd = lock(db);

	if (fd < 0)
		return false;
	load_if_stale(db);
	const bool stored = store_line(db, format("%s=%s\n", key, values)) && stamp(db);
	/* Our own write is no reason to load the file again. */
	tdelete(key, &db->lines, compare_keys);
	tsearch(format("%s=%s", key, values), &db->lines, compare_keys);
	db->loaded_at = now();
	unlock(db, fd);
	return stored;
}

bool textdb_append(struct textdb *db, const char *lines)
{
	const int fd = lock(db);

	if (fd < 0)
		return false;
	const bool stored = write_file(db->path, "ae", lines) && stamp(db);
	unlock(db, fd);
	return stored;
}
