#include "transfer/system.h"

#include "miopen/variables.h"
#include "util/text.h"

#include <sys/stat.h>

static bool is_same_directory(int a, int b)
{
	struct stat first, second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && fs_is_same(&first, &second);
}

struct system system_find(const struct hello *hello, const int fds[HELLO_FDS], bool heeds_variable)
{
	const char *named = variables_get(process_words(hello), SYSTEM_VARIABLE);
	const int beside = fds[FD_SYSTEM_BESIDE], fixed = fds[FD_FIXED_SYSTEM];

	/* MIOpen expands a '~' for its kernels, and not for its records. */
	if (heeds_variable && named && *named)
		return (struct system){ .is_sure = *hello->named_system && !strchr(named, '~'),
					.fd = fds[FD_NAMED_SYSTEM],
					.path = hello->named_system };
	/* As in AMD's packages, wheels and archives, whose libraries are too large to search. */
	if (beside >= 0 && (fixed < 0 || is_same_directory(beside, fixed)))
		return (struct system){ .is_sure = *hello->system_beside, .fd = beside, .path = hello->system_beside };
	const enum system_location location =
		fds[FD_LIBRARY] < 0 ? SYSTEM_UNKNOWN : library_system_location(fds[FD_LIBRARY]);

	if (location == SYSTEM_FIXED)
		return (struct system){ .is_sure = true, .fd = fixed, .path = FIXED_SYSTEM_PATH };
	return (struct system){ .is_sure = location == SYSTEM_BESIDE && *hello->library &&
					   (beside < 0 || *hello->system_beside),
				.fd = beside,
				.path = hello->system_beside };
}

void system_link(struct process *process, const struct system *system, struct circumstances *circumstances)
{
	cleanup(names_free) struct names names = { 0 };
	cleanup_dir struct dir links = DIR_CLOSED;
	char target[PATH_MAX];
	struct error err;
	bool whole = (system->fd < 0 || dir_list(&(struct dir){ .fd = system->fd }, &names, &err) == 0) &&
		     system->is_sure && dir_make_at(&links, &process->home, SYSTEM_DIR, &err) == 0;

	array_for_each(name, &names) {
		circumstances->has_system_find_db |= text_ends_with(*name, ".fdb.txt");
		whole = whole && text_format(target, sizeof target, "%s/%s", system->path, *name) &&
			symlinkat(target, links.fd, *name) == 0;
	}
	process->profile.may_share_kernels = whole;
}

static bool is_ours(const struct process *process, const char *name)
{
	const size_t run_length = strlen(process->home.path) - strlen(PROCESSES_DIR "/") - strlen(process->name);
	char path[PATH_MAX], target[PATH_MAX] = "";

	text_format(path, sizeof path, SYSTEM_DIR "/%s", name);
	return readlinkat(process->home.fd, path, target, sizeof target - 1) > 0 &&
	       !strncmp(target, process->home.path, run_length) && text_starts_with(target + run_length, "work/stock/");
}

void system_list_kernel_files(const struct process *process, struct names *files)
{
	cleanup(names_free) struct names names = dir_names_at(&process->home, SYSTEM_DIR);
	char file[FILE_PATH_SIZE];

	array_for_each(name, &names)
		if (text_ends_with(*name, ".kdb") && !is_ours(process, *name) &&
		    text_format(file, sizeof file, "%.*s.ukdb", (int)(strlen(*name) - strlen(".kdb")), *name) &&
		    files_traits(file)->holds_kernels)
			names_add_once(files, file);
}

bool system_can_share(const struct process *process, const char *file)
{
	cleanup(names_free) struct names own = { 0 };

	system_list_kernel_files(process, &own);
	/* It may be named after the architecture alone. */
	array_for_each(name, &own)
		if (!strncmp(basename(file), *name, strlen(*name) - strlen(".ukdb")))
			return false;
	return process->profile.may_share_kernels;
}

int system_share(const struct process *process, const char *kernels, struct error *err)
{
	char path[PATH_MAX];

	text_format(path, sizeof path, SYSTEM_DIR "%s", strrchr(kernels, '/'));
	if (symlinkat(kernels, process->home.fd, path) < 0 && errno != EEXIST)
		return error_at(err, errno, "cannot create", &process->home, path);
	return 0;
}

bool system_shares(const struct process *process, const char *kernels)
{
	return is_ours(process, strrchr(kernels, '/') + 1);
}
