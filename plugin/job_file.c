#include "job_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "util/cleanup.h"
#include "util/text.h"

#define JOB_FILE_DIR "/run"

struct job_file_path {
	char text[128];
};

/* Test clusters share one /run between their nodes. */
static struct job_file_path path_of(uint32_t job)
{
	struct job_file_path path;
	char host[65] = "";

	gethostname(host, sizeof host - 1);
	text_format(path.text, sizeof path.text, JOB_FILE_DIR "/miopen-cache.%s.%u", host, job);
	return path;
}

void job_file_set_used(uint32_t job)
{
	cleanup_close int fd = open(path_of(job).text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	/* A size needs no free block. If even that fails, the worst is one needless hint. */
	if (fd >= 0 && ftruncate(fd, 1) < 0)
		return;
}

int job_file_hold(uint32_t job)
{
	const int fd = open(path_of(job).text, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
	return fd;
}

bool job_file_is_held(uint32_t job, int own_fd)
{
	cleanup_close int fd =
		own_fd < 0 ? open(path_of(job).text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(own_fd < 0 ? fd : own_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool job_file_shows_no_use(uint32_t job)
{
	struct stat status;

	return lstat(path_of(job).text, &status) == 0 && !status.st_size;
}

bool job_file_remove(uint32_t job)
{
	return unlink(path_of(job).text) == 0 || access(JOB_FILE_DIR, W_OK) < 0;
}
