#include "marker.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "util/cleanup.h"
#include "util/text.h"

#define MARKER_DIR "/run"

struct marker_path {
	char text[128];
};

/* Test clusters share one /run between their nodes. */
static struct marker_path path_of(uint32_t job)
{
	struct marker_path path;
	char host[65] = "";

	gethostname(host, sizeof host - 1);
	text_format(path.text, sizeof path.text, MARKER_DIR "/miopen-cache.%s.%u", host, job);
	return path;
}

void marker_set(uint32_t job, bool used)
{
	cleanup_close int fd = open(path_of(job).text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	/* A size needs no free block. If even that fails, the worst is one needless hint. */
	if (fd >= 0 && used && ftruncate(fd, 1) < 0)
		return;
}

bool marker_shows_no_use(uint32_t job)
{
	struct stat status;

	return lstat(path_of(job).text, &status) == 0 && !status.st_size;
}

bool marker_remove(uint32_t job)
{
	return unlink(path_of(job).text) == 0 || access(MARKER_DIR, W_OK) < 0;
}
