#include "transfer/greet.h"

#include "miopen/variables.h"
#include "store/segment.h"
#include "transfer/system.h"
#include "transfer/theirs.h"
#include "util/text.h"

#include <sys/stat.h>

/* Under this id the user's own records are still served. */
#define UNKNOWN_BUILD "0"

struct greeting {
	const struct step *step;
	const struct rundir *run;
	int fds[HELLO_FDS];
	struct process process;
	struct hello hello;
	struct greet_result *result;
};

/* A library without a build id is hashed whole, so once a node. */
static int identify(const struct rundir *run, int fd, const char *path, char id[BUILD_ID_SIZE], struct error *err)
{
	cleanup(buffer_free) struct buffer known = { 0 };
	struct stat status;
	char name[128];

	if (fstat(fd, &status) < 0)
		return error_set(err, ENOENT, "%s was deleted or replaced while the program ran", path);
	text_format(name, sizeof name, "library.%ju.%ju.%jd.%ld", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
		    (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	cleanup_unlock int lock_fd = rundir_lock(run, name);

	if (fs_read_file(run->work.fd, name, BUILD_ID_SIZE - 1, &known) == 0 && segment_is_build_id((char *)known.data))
		return text_copy(id, BUILD_ID_SIZE, (char *)known.data), 0;
	if (library_id_of_file(fd, path, id, err) < 0)
		return -1;
	rundir_append(run, name, id, strlen(id));
	return 0;
}

/* The library that the key `library` names. Returns its descriptor, or -1. */
static int open_named_library(const struct greeting *greeting, struct build *build, struct error *err)
{
	char path[PATH_MAX];

	if (template_expand(greeting->step->settings.library, &greeting->step->context, path, err) < 0)
		return -1;
	cleanup_close int fd = fs_open_input(AT_FDCWD, path);

	text_copy(build->path, sizeof build->path, path);
	if (fd < 0)
		return error_errno(err, errno, "cannot open the library %s", path);
	return identify(greeting->run, fd, path, build->id, err) < 0 ? -1 : take_fd(&fd);
}

static void open_real(int *fd, const char *path, char real[HELLO_PATH_SIZE])
{
	cleanup_free char *resolved = realpath(path, NULL);

	if (resolved && text_copy(real, HELLO_PATH_SIZE, resolved))
		*fd = open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* What the shim would have told, for a program that loads the library which the key names. */
static int stand_in_for_shim(struct greeting *greeting, struct error *err)
{
	struct hello *hello = &greeting->hello;
	const char *system = variables_get(process_words(hello), SYSTEM_VARIABLE), *home = greeting->step->context.home;
	struct build build = { .id = "" };
	char path[PATH_MAX];

	if ((greeting->fds[FD_LIBRARY] = open_named_library(greeting, &build, err)) < 0)
		return -1;
	text_copy(hello->build, sizeof hello->build, build.id);
	text_copy(hello->library, sizeof hello->library, realpath(build.path, path) ? path : build.path);
	text_format(path, sizeof path, "%.*s/../share/miopen/db", (int)(strrchr(hello->library, '/') - hello->library),
		    hello->library);
	open_real(&greeting->fds[FD_SYSTEM_BESIDE], path, hello->system_beside);
	if (system)
		open_real(&greeting->fds[FD_NAMED_SYSTEM], system, hello->named_system);
	greeting->fds[FD_FIXED_SYSTEM] = open(FIXED_SYSTEM_PATH, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	text_format(path, sizeof path, "%s/.config/miopen", home);
	greeting->fds[FD_HOME_RECORDS] = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const char *named = variables_get(process_words(hello), KEPT_PREFIX DB_VARIABLE);

	if (named && *named == '/')
		greeting->fds[FD_NAMED_RECORDS] = open(named, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return 0;
}

static int find_build(struct greeting *greeting, struct error *err)
{
	struct hello *hello = &greeting->hello;

	if (hello->flags & HELLO_WITHOUT_SHIM)
		return stand_in_for_shim(greeting, err);
	if (hello->flags & HELLO_OVERFLOW)
		return error_set(err, E2BIG, "a program's MIOPEN variables take more than %s",
				 text_size(HELLO_WORDS_SIZE).text);
	if (hello->flags & HELLO_SECOND_LIBRARY)
		return error_set(err, EINVAL,
				 "one process loaded two builds of MIOpen; load a wheel's or the system's, not both");
	return *hello->build ? 0
			     : identify(greeting->run, greeting->fds[FD_LIBRARY], hello->library, hello->build, err);
}

/* A .kdb names no build, so the key `library` must vouch for it. */
static bool admit_sysdb(struct greeting *greeting)
{
	struct build build;
	struct error err;
	cleanup_close int fd = open_named_library(greeting, &build, &err);

	if (fd < 0)
		notes_add(&greeting->result->notes, NOTE_COMMON_FAULT, "left out sysdb: %s", err.text);
	else if (strcmp(build.id, greeting->hello.build) != 0)
		notes_add(&greeting->result->notes, NOTE_COMMON_FAULT,
			  "left out sysdb for a program whose MIOpen is not the one that library names");
	return fd >= 0 && !strcmp(build.id, greeting->hello.build);
}

static enum ruling rule(struct greeting *greeting)
{
	const struct naming naming = {
		.by_default = greeting->step->by_default && !(greeting->hello.flags & HELLO_WITHOUT_SHIM),
		.records = theirs_directory_kind(greeting->fds[FD_NAMED_RECORDS]),
		.kernels = theirs_directory_kind(greeting->fds[FD_NAMED_KERNELS]),
		.disables_cache = variables_is_on(variables_get(process_words(&greeting->hello), DISABLE_VARIABLE)),
	};
	const enum ruling ruling = theirs_rule(&naming);

	if (ruling == RULING_OVERRIDDEN && greeting->hello.flags & HELLO_WITHOUT_SHIM && naming.disables_cache)
		notes_add(&greeting->result->notes, NOTE_REMARK,
			  DISABLE_VARIABLE " is set, so MIOpen keeps no kernels without the shim");
	else if (ruling == RULING_OVERRIDDEN)
		notes_add(&greeting->result->notes, NOTE_REMARK, "overrode your %s",
			  naming.disables_cache		     ? DISABLE_VARIABLE
			  : naming.records == DIRECTORY_KEPT ? DB_VARIABLE
							     : KERNELS_VARIABLE);
	return ruling;
}

static void read_their_records(struct greeting *greeting)
{
	struct process *process = &greeting->process;
	struct notes *notes = &greeting->result->notes;

	/* A task's cache that we have warmed holds the store's records, perhaps of another build. */
	if (!step_warms_task_caches(greeting->step))
		theirs_read(greeting->run, process, greeting->fds[FD_TASK_RECORDS], RANK_TASK, notes);
	theirs_read(greeting->run, process, greeting->fds[FD_NAMED_RECORDS], RANK_NAMED, notes);
	theirs_read(greeting->run, process, greeting->fds[FD_HOME_RECORDS], RANK_HOME, notes);
	if (memcmp(&process->profile.theirs, &(struct digest){ { 0 } }, sizeof(struct digest)) != 0)
		notes_add(notes, NOTE_REMARK,
			  "also served your own find and perf records, which miopen-cache import would share");
}

static void make_profile(struct greeting *greeting)
{
	struct process *process = &greeting->process;
	struct profile *profile = &process->profile;
	const struct hello *hello = &greeting->hello;
	const struct bytes words = process_words(hello);
	const char *named = variables_get(words, SYSTEM_VARIABLE), *ours = variables_get(words, OUR_SYSTEM_VARIABLE);
	struct circumstances circumstances = { .has_system_find_db = false };
	struct error err;
	const bool is_known = find_build(greeting, &err) == 0;
	const bool has_sysdb = named && ours && !strcmp(named, ours),
		   takes_sysdb = has_sysdb && is_known && admit_sysdb(greeting);
	const bool is_ours = rule(greeting) != RULING_THEIRS, has_shim = !(hello->flags & HELLO_WITHOUT_SHIM);
	const struct system system = system_find(hello, greeting->fds, !has_sysdb || takes_sysdb);

	system_link(process, &system, &circumstances);
	const bool is_linked = profile->may_share_kernels;
	/* Whoever keeps MIOpen's temporary files looks for them in TMPDIR. */
	const bool keeps_temporaries = variables_is_on(variables_get(words, "MIOPEN_DEBUG_SAVE_TEMP_DIR"));

	process_profile_of(profile, hello, circumstances);
	profile->is_known = is_known && is_ours;
	profile->may_share_kernels =
		is_linked && has_shim && !variables_is_on(variables_get(words, "MIOPEN_DEBUG_DISABLE_SYSTEM_DB"));
	profile->has_own_locks = has_shim && !keeps_temporaries && !(hello->flags & HELLO_LOCKS_ELSEWHERE);
	profile->answer = (takes_sysdb ? ANSWER_SYSDB : 0) | (is_ours ? ANSWER_CACHE : 0) |
			  (is_ours && !keeps_temporaries ? ANSWER_TEMPORARY : 0) |
			  (is_ours && profile->context.forced ? ANSWER_FORCED : 0);
	if (!is_known) {
		text_copy(profile->build.id, sizeof profile->build.id, UNKNOWN_BUILD);
		greeting->result->cold.kind = NOTE_COMMON_FAULT;
		text_copy(greeting->result->cold.text, sizeof greeting->result->cold.text, err.text);
	}
	if (is_ours)
		read_their_records(greeting);
}

int greet_process(const void *argument, void *result, struct error *err)
{
	const struct greet_request *request = argument;
	static struct greeting greeting;
	static struct process_record record;

	greeting = (struct greeting){ .step = request->step, .run = request->run, .result = result };
	memcpy(greeting.fds, request->fds, sizeof greeting.fds);
	theirs_reach(greeting.fds);
	if (process_open(&greeting.process, request->run, request->process, err) < 0 ||
	    process_read_hello(&greeting.process, &greeting.hello, err) < 0)
		return -1;
	make_profile(&greeting);
	greeting.result->profile = greeting.process.profile;
	if (request->step->observer_fd > 0) {
		cleanup_unlock int lock_fd = rundir_lock(request->run, "observer");

		record = (struct process_record){ greeting.process.profile, greeting.hello };
		if (greeting.fds[FD_LIBRARY] >= 0)
			library_version(greeting.fds[FD_LIBRARY], record.profile.build.version);
		if (write(request->step->observer_fd, &record, sizeof record) < 0)
			return error_errno(err, errno, "cannot tell the doctor");
	}
	return process_write_profile(&greeting.process, err);
}

int greet_for_task_cache(const struct rundir *run, const char *process, struct bytes words, struct error *err)
{
	static struct hello hello;
	cleanup_dir struct dir processes = DIR_CLOSED, home = DIR_CLOSED;

	hello = (struct hello){ .layout = HELLO_LAYOUT, .flags = HELLO_WITHOUT_SHIM };
	hello.size = hello.first_size = words.size < HELLO_WORDS_SIZE ? (uint32_t)words.size : 0;
	memcpy(hello.words, words.data, hello.size);
	if (dir_open_at(&processes, &run->top, PROCESSES_DIR, err) < 0 ||
	    dir_make_at(&home, &processes, process, err) < 0)
		return -1;
	return fs_replace(&home, HELLO_FILE, &hello, sizeof hello, err);
}
