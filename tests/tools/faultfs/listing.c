#define _GNU_SOURCE
#include "listing.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct remembered {
	struct remembered *next;
	double expiry;
	struct listing listing;
	char path[];
};

static struct remembered *memory;
static pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;

static void *allocate(size_t size)
{
	void *block = calloc(1, size);

	if (!block)
		err(1, "calloc");
	return block;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int scan(const char *path, struct listing *listing)
{
	const int count = scandir(path, &listing->entries, NULL, NULL);

	if (count < 0)
		return -errno;
	listing->count = count;
	return 0;
}

static struct remembered *recall(const char *path)
{
	const size_t size = strlen(path) + 1;

	for (struct remembered *known = memory; known; known = known->next)
		if (strcmp(known->path, path) == 0)
			return known;
	struct remembered *added = allocate(sizeof(*added) + size);
	memcpy(added->path, path, size);
	added->next = memory;
	memory = added;
	return added;
}

static void copy(const struct listing *from, struct listing *to)
{
	to->count = from->count;
	to->entries = allocate(sizeof(void *) * (size_t)(from->count + 1));
	for (int i = 0; i < from->count; i++) {
		const size_t size = from->entries[i]->d_reclen;

		to->entries[i] = memcpy(allocate(size), from->entries[i], size);
	}
}

int listing_read(const char *path, bool cached, struct listing *listing)
{
	int result = 0;

	*listing = (struct listing){ 0 };
	if (!cached)
		return scan(path, listing);
	pthread_mutex_lock(&memory_lock);
	struct remembered *known = recall(path);
	if (known->expiry < now()) {
		listing_free(&known->listing);
		result = scan(path, &known->listing);
		known->expiry = result ? 0 : now() + 1;
	}
	if (!result)
		copy(&known->listing, listing);
	pthread_mutex_unlock(&memory_lock);
	return result;
}

void listing_free(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
	*listing = (struct listing){ 0 };
}
