#include "transfer/process.h"

#include "miopen/variables.h"
#include "store/segment.h"
#include "util/text.h"

#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#define PROFILE_FILE "profile"
#define COMPILED_FILE "compiled"
#define UNCOUNTED_FILE "uncounted"
/* In work/: a `struct tally` for each process that was removed. */
#define TALLY_FILE "tally"

enum {
	PROFILE_LAYOUT = 0x50000000 + sizeof(struct profile)
};

#define IS_STRING(field) (memchr(field, '\0', sizeof(field)) != NULL)

bool process_is_name(const char *name)
{
	const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.");

	return length && length < REQUEST_NAME_SIZE && !name[length] && *name != '.';
}

int process_check_hello(struct hello *hello, struct error *err)
{
	if (hello->flags & HELLO_OVERFLOW || hello->size >= HELLO_WORDS_SIZE) {
		hello->flags |= HELLO_OVERFLOW;
		hello->size = hello->first_size = hello->first_size < HELLO_WORDS_SIZE ? hello->first_size : 0;
	}
	if (hello->layout != HELLO_LAYOUT || hello->first_size > hello->size || !IS_STRING(hello->build) ||
	    !IS_STRING(hello->library) || !IS_STRING(hello->named_system) || !IS_STRING(hello->system_beside) ||
	    (*hello->build && !segment_is_build_id(hello->build)))
		return error_set(err, EBADMSG, "a program's hello was malformed");
	return 0;
}

int process_read_hello(const struct process *process, struct hello *hello, struct error *err)
{
	if (!fs_read_exactly(process->home.fd, HELLO_FILE, hello, sizeof *hello))
		hello->layout = 0;
	return process_check_hello(hello, err);
}

struct bytes process_words(const struct hello *hello)
{
	return (struct bytes){ (const uint8_t *)hello->words, hello->first_size };
}

static bool is_set(struct bytes words, const char *name)
{
	const char *value = variables_get(words, name);

	return value && *value;
}

void process_profile_of(struct profile *profile, const struct hello *hello, struct circumstances circumstances)
{
	const struct bytes words = process_words(hello);
	const char *task = variables_get(words, TASK_VARIABLE);

	circumstances.without_shim = hello->flags & HELLO_WITHOUT_SHIM;
	*profile = (struct profile){ .layout = PROFILE_LAYOUT,
				     .circumstances = circumstances,
				     .is_known = *hello->build && !(hello->flags & HELLO_OVERFLOW),
				     .names_gpu = is_set(words, GPU_VARIABLE) || is_set(words, "MIOPEN_DEVICE_ARCH") };
	text_copy(profile->build.id, sizeof profile->build.id, hello->build);
	text_copy(profile->build.path, sizeof profile->build.path, hello->library);
	text_copy(profile->task, sizeof profile->task, task ? task : "");
	context_of(&profile->context, words, circumstances);
}

struct trust process_trust(const struct profile *profile, const struct hello *hello)
{
	static uint8_t words[HELLO_WORDS_SIZE];
	const size_t late = hello->size - hello->first_size;
	struct context now;

	if (!profile->is_known || hello->flags & (HELLO_OVERFLOW | HELLO_SECOND_LIBRARY))
		return (struct trust){ .kernels = false };
	/* With the later words first, they are the ones that count. */
	memcpy(words, hello->words + hello->first_size, late);
	memcpy(words + late, hello->words, hello->first_size);
	context_of(&now, (struct bytes){ words, hello->size }, profile->circumstances);
	const bool only_its_own = !(hello->flags & HELLO_COPIED_RECORDS);

	return (struct trust){ .kernels = !strcmp(now.code, profile->context.code),
			       .find_records = only_its_own && !(hello->flags & HELLO_UNSEEN_CALLS) &&
					       !strcmp(now.switches, profile->context.switches),
			       .perf_records = only_its_own };
}

struct trust process_trust_now(const struct process *process)
{
	static struct hello hello;
	struct error err;

	return process_read_hello(process, &hello, &err) < 0 ? (struct trust){ .kernels = false }
							     : process_trust(&process->profile, &hello);
}

bool process_is_forced(const struct process *process)
{
	cleanup_close int fd = fs_open_regular(process->home.fd, HELLO_FILE, O_RDONLY);
	uint32_t flags = 0;

	fs_read_at(fd, &flags, sizeof flags, offsetof(struct hello, flags));
	return process->profile.context.forced || flags & HELLO_TUNES;
}

bool process_has_new_tuning(const struct process *process, const struct names *files)
{
	array_for_each(file, files) {
		const struct stamp stamp = process_stamp(process, *file);

		if (files_traits(*file)->is_tuning && stamp.size && !stamp_is_untouched(&stamp))
			return true;
	}
	return false;
}

static bool read_profile(struct process *process)
{
	const struct profile *profile = &process->profile;

	return fs_read_exactly(process->home.fd, PROFILE_FILE, &process->profile, sizeof *profile) &&
	       profile->layout == PROFILE_LAYOUT && IS_STRING(profile->build.id) && IS_STRING(profile->build.version) &&
	       IS_STRING(profile->build.path) && IS_STRING(profile->build.code) && IS_STRING(profile->context.code) &&
	       IS_STRING(profile->context.switches) && IS_STRING(profile->task) &&
	       segment_is_build_id(profile->build.id);
}

int process_write_profile(const struct process *process, struct error *err)
{
	return fs_replace(&process->home, PROFILE_FILE, &process->profile, sizeof process->profile, err);
}

static int open_below(struct dir *dir, const struct rundir *run, const char *parent_name, const char *name,
		      struct error *err)
{
	cleanup_dir struct dir parent = DIR_CLOSED;

	if (!process_is_name(name))
		return error_set(err, EINVAL, "a program's hello was malformed");
	return dir_open_at(&parent, &run->top, parent_name, err) < 0 ? -1 : dir_open_at(dir, &parent, name, err);
}

int process_open(struct process *process, const struct rundir *run, const char *name, struct error *err)
{
	static struct hello hello;

	*process = PROCESS_CLOSED;
	text_copy(process->name, sizeof process->name, name);
	if (open_below(&process->home, run, PROCESSES_DIR, name, err) < 0 ||
	    dir_make_at(&process->known, &process->home, KNOWN_DIR, err) < 0)
		return -1;
	if (!read_profile(process)) {
		if (process_read_hello(process, &hello, err) < 0)
			return -1;
		process_profile_of(&process->profile, &hello, (struct circumstances){ .has_system_find_db = false });
	}
	if (text_starts_with(name, TASK_CACHE_PREFIX))
		return open_below(&process->cache, run, CACHES_DIR, name + strlen(TASK_CACHE_PREFIX), err);
	return dir_open_at(&process->cache, &process->home, CACHE_DIR, err);
}

void process_close(struct process *process)
{
	dir_close(&process->home);
	dir_close(&process->cache);
	dir_close(&process->known);
}

bool process_has_ended(const struct rundir *run, const char *name)
{
	char path[PATH_MAX];

	text_format(path, sizeof path, PROCESSES_DIR "/%s/" HELLO_FILE, name);
	cleanup_close int fd = fs_open_regular(run->top.fd, path, O_RDONLY);

	if (text_starts_with(name, TASK_CACHE_PREFIX))
		return false;
	/* A want of descriptors or memory tells nothing. Any other failure means that no hello is there. */
	return fd < 0 ? errno != EMFILE && errno != ENFILE && errno != ENOMEM : flock(fd, LOCK_EX | LOCK_NB) == 0;
}

bool process_any_lives(const struct rundir *run)
{
	cleanup(names_free) struct names names = dir_names_at(&run->top, PROCESSES_DIR);

	array_for_each(name, &names)
		if (!text_starts_with(*name, TASK_CACHE_PREFIX) && !process_has_ended(run, *name))
			return true;
	return false;
}

static bool list_in(const struct dir *dir, const char *prefix, int watch_fd, struct names *files)
{
	cleanup(names_free) struct names names = { 0 };
	/* The watch comes before the listing, so that no new file slips between the two. */
	bool watched = watch_fd < 0 || inotify_add_watch(watch_fd, dir->path,
							 IN_MODIFY | IN_CREATE | IN_MOVED_TO | IN_DONT_FOLLOW) >= 0;
	char path[PATH_MAX], version[FILE_VERSION_SIZE];
	struct error err;

	dir_list(dir, &names, &err);
	array_for_each(name, &names) {
		cleanup_dir struct dir below = DIR_CLOSED;

		text_format(path, sizeof path, "%s%s", prefix, *name);
		if (files_is_cache(path))
			names_add(files, path);
		else if (!*prefix && files_parse_version(*name, strlen(*name), '.', version) &&
			 text_append(path, sizeof path, "/") && dir_open_at(&below, dir, *name, &err) == 0)
			watched &= list_in(&below, path, watch_fd, files);
	}
	return watched;
}

bool process_list_files(const struct process *process, int watch_fd, struct names *files)
{
	return list_in(&process->cache, "", watch_fd, files);
}

static int64_t changed_ns(const struct stat *status)
{
	return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000u + (uint64_t)status->st_mtim.tv_nsec);
}

struct stamp process_stamp(const struct process *process, const char *file)
{
	char wal[FILE_PATH_SIZE + 8];
	struct stamp stamp = { 0 };
	struct stat status;

	/* The -wal comes first: SQLite empties it into the file, so in this order no write slips between the two. */
	text_format(wal, sizeof wal, "%s-wal", file);
	if (fstatat(process->cache.fd, wal, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_size) {
		stamp.wal_size = (uint64_t)status.st_size;
		stamp.wal_changed_ns = changed_ns(&status);
	}
	if (fstatat(process->cache.fd, file, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		stamp.inode = status.st_ino;
		stamp.size = (uint64_t)status.st_size;
		stamp.changed_ns = changed_ns(&status);
	}
	return stamp;
}

struct flat_name process_flat_name(const char *prefix, const char *file)
{
	struct flat_name name;

	text_format(name.text, sizeof name.text, "%s.%s", prefix, file);
	*strchrnul(name.text, '/') = strchr(name.text, '/') ? '%' : '\0';
	return name;
}

struct bookmark process_read_bookmark(const struct process *process, const char *file)
{
	struct bookmark bookmark;

	if (!fs_read_exactly(process->known.fd, process_flat_name("bookmark", file).text, &bookmark, sizeof bookmark))
		bookmark = (struct bookmark){ .row = 0 };
	return bookmark;
}

int process_write_bookmark(const struct process *process, const char *file, const struct bookmark *bookmark,
			   struct error *err)
{
	return fs_replace(&process->known, process_flat_name("bookmark", file).text, bookmark, sizeof *bookmark, err);
}

/* A flat name ends as its file's does. */
static int remove_find_files(const struct dir *dir)
{
	cleanup(names_free) struct names names = { 0 };
	struct error err;

	if (dir_list(dir, &names, &err) < 0)
		return -1;
	array_for_each(name, &names)
		if (files_traits(*name)->has_switches && unlinkat(dir->fd, *name, 0) < 0)
			return -1;
	return 0;
}

int process_drop_find_records(const struct process *process)
{
	return remove_find_files(&process->cache) < 0 ? -1 : remove_find_files(&process->known);
}

void process_count_compiled(const struct process *process, uint64_t kernels)
{
	uint64_t before;
	struct error err;

	if (fs_read_exactly(process->home.fd, COMPILED_FILE, &before, sizeof before))
		kernels += before;
	fs_replace(&process->home, COMPILED_FILE, &kernels, sizeof kernels, &err);
}

void process_lose_count(const struct process *process)
{
	struct error err;

	fs_replace(&process->home, UNCOUNTED_FILE, "", 0, &err);
}

static struct tally tally_of(const struct rundir *run, const char *name)
{
	static struct hello hello;
	cleanup_process struct process process = PROCESS_CLOSED;
	struct tally tally = { .processes = 0 };
	struct error err;

	/* It only reads, as `status` may count while the agent removes the directory. */
	if (open_below(&process.home, run, PROCESSES_DIR, name, &err) < 0 ||
	    process_read_hello(&process, &hello, &err) < 0)
		return tally;
	if (!read_profile(&process))
		process_profile_of(&process.profile, &hello, (struct circumstances){ .has_system_find_db = false });
	if (!fs_read_exactly(process.home.fd, COMPILED_FILE, &tally.compiled, sizeof tally.compiled))
		tally.compiled = 0;
	tally.uncounted = faccessat(process.home.fd, UNCOUNTED_FILE, F_OK, 0) == 0;
	/* Where the user's own directories stand, it loaded nothing of ours. */
	if (!tally.uncounted && process.profile.answer & ANSWER_CACHE && hello.loads > tally.compiled)
		tally.loaded = hello.loads - tally.compiled;
	tally.processes = !process_is_task_cache(&process);
	return tally;
}

void process_remove(const struct rundir *run, const char *name)
{
	const struct tally tally = tally_of(run, name);
	cleanup_dir struct dir processes = DIR_CLOSED;
	struct error err;

	rundir_append(run, TALLY_FILE, &tally, sizeof tally);
	if (dir_open_at(&processes, &run->top, PROCESSES_DIR, &err) == 0)
		fs_remove_tree(processes.fd, name);
}

static void add_tally(struct tally *total, struct tally more)
{
	total->processes += more.processes;
	total->uncounted += more.uncounted;
	total->loaded += more.loaded;
	total->compiled += more.compiled;
}

struct tally process_tally(const struct rundir *run)
{
	cleanup(buffer_free) struct buffer removed = { 0 };
	struct tally total = { .processes = 0 };

	if (fs_read_file(run->work.fd, TALLY_FILE, 32 << 20, &removed) == 0)
		for (size_t i = 0; i < removed.size / sizeof total; i++)
			add_tally(&total, ((const struct tally *)removed.data)[i]);

	cleanup(names_free) struct names names = dir_names_at(&run->top, PROCESSES_DIR);
	array_for_each(name, &names)
		add_tally(&total, tally_of(run, *name));
	return total;
}
