#include "container.h"

#include "decide.h"
#include "util/cleanup.h"
#include "util/text.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
	bool is_wanted;
	char mounts[4 * PATH_MAX];
	struct stat root;
} container;

static bool has_name(const char *word, const char *ending)
{
	const size_t length = strcspn(word, "="), size = strlen(ending);

	return length >= size && !strncasecmp(word + length - size, ending, size) && word[length] && word[length + 1] &&
	       (strstr(word, "_SLURM_SPANK_OPTION_") || text_starts_with(word, "PYXIS_"));
}

void container_read_options(spank_t spank)
{
	char **words = NULL;

	spank_get_item(spank, S_JOB_ENV, &words);
	for (; words && *words; words++) {
		container.is_wanted |= has_name(*words, "_container_image") || has_name(*words, "_container_name") ||
				       text_starts_with(*words, "SLURM_CONTAINER=");
		if (has_name(*words, "_container_mounts"))
			text_append(container.mounts, sizeof container.mounts, ",%s", strchr(*words, '=') + 1);
	}
}

void container_note_root(void)
{
	if (container.is_wanted)
		stat("/", &container.root);
}

/* The list has items SOURCE[:TARGET[:FLAGS]]. */
static bool is_mounted_in_place(const char *path)
{
	char *rest = container.mounts, *item;

	while ((item = strsep(&rest, ","))) {
		char *source = strsep(&item, ":");
		const char *target = item ? strsep(&item, ":") : source;
		const bool in_place = !strcmp(source, target);

		if (text_ends_with(source, "/"))
			source[strlen(source) - 1] = '\0';
		if (in_place && *source == '/' && text_is_below(path, source) && !(item && strstr(item, "noexec")))
			return true;
	}
	return false;
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Finds the task's program as Slurm will. */
static bool find_program(spank_t spank, char path[PATH_MAX])
{
	const struct environment environment = decide_environment(spank);
	const char *search = environment.get(environment.context, "PATH");
	char **words = NULL;
	int count = 0;

	if (spank_get_item(spank, S_JOB_ARGV, &count, &words) != ESPANK_SUCCESS || count < 1)
		return false;
	for (size_t length; !strchr(words[0], '/') && search && *search; search += length + (search[length] != '\0')) {
		length = strcspn(search, ":");
		text_format(path, PATH_MAX, "%.*s/%s", (int)length, search, words[0]);
		if (is_program(path))
			return true;
	}
	text_copy(path, PATH_MAX, words[0]);
	return is_program(path);
}

/* The shim does the same for the programs that follow. */
static bool has_other_word_size(spank_t spank)
{
	char path[PATH_MAX], start[EI_CLASS + 1];
	cleanup_close int fd = find_program(spank, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	return fd >= 0 && read(fd, start, sizeof start) == sizeof start && !memcmp(start, ELFMAG, SELFMAG) &&
	       start[EI_CLASS] != ELFCLASS64;
}

bool container_can_load(spank_t spank, const char *shim)
{
	struct stat root;

	if (access(shim, X_OK) < 0 || has_other_word_size(spank))
		return false;
	return !container.is_wanted ||
	       (stat("/", &root) == 0 &&
		(root.st_dev != container.root.st_dev || root.st_ino != container.root.st_ino)) ||
	       is_mounted_in_place(shim);
}
