#define _GNU_SOURCE
#include "faults.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct words {
	char text[256];
};

static const char *control_path;
static int log_fd = -1;
static atomic_bool ended;

void faults_init(const char *control, const char *log)
{
	control_path = control;
	if (log && (log_fd = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644)) < 0)
		err(1, "%s", log);
}

void faults_end(void)
{
	ended = true;
}

static struct words read_control(void)
{
	struct words words = { "" };
	const int fd = open(control_path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		if (read(fd, words.text, sizeof(words.text) - 1) < 0)
			warn("%s", control_path);
		close(fd);
	}
	return words;
}

bool faults_has(const char *word)
{
	const struct words words = read_control();

	return strstr(words.text, word);
}

int faults_apply(const char *operation, const char *path, enum effect effect)
{
	const bool grows = effect == GROWS || effect == LINKS;
	struct words words = read_control();

	if (log_fd >= 0)
		dprintf(log_fd, "%s %s\n", operation, path ? path : "-");
	for (; !ended && strstr(words.text, "hang"); words = read_control())
		usleep(20000);
	const char *latency = strstr(words.text, "latency=");
	if (latency)
		usleep((useconds_t)(strtod(strchr(latency, '=') + 1, NULL) * 1000));

	if (ended || strstr(words.text, "eio"))
		return -EIO;
	if (strstr(words.text, "estale"))
		return -ESTALE;
	if ((grows || effect == CHANGES) && strstr(words.text, "readonly"))
		return -EROFS;
	if (grows && strstr(words.text, "full"))
		return -ENOSPC;
	if (grows && strstr(words.text, "quota"))
		return -EDQUOT;
	if (effect == LINKS && strstr(words.text, "nolinks"))
		return -EPERM;
	if (effect == LOCKS && strstr(words.text, "nolocks"))
		return -ENOLCK;
	return 0;
}
