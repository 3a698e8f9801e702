#include "transfer/results.h"

#include "miopen/dbfile.h"
#include "miopen/textmerge.h"
#include "miopen/variables.h"
#include "miopen/writer.h"
#include "store/spool.h"
#include "transfer/collect.h"
#include "transfer/give_records.h"
#include "transfer/known.h"
#include "transfer/theirs.h"
#include "util/clock.h"
#include "util/text.h"

#include <sys/stat.h>

#define RETURNED_PREFIX "returned"

enum {
	TRIES = 20,
	PAUSE_MS = 5
};

struct results {
	const struct rundir *run;
	const struct process *process;
	const char *file;
	enum file_kind kind;
	struct additions records;
};

static void results_free(struct results *results)
{
	additions_free(&results->records);
}

static int keep_record(void *records, const struct record *record, struct error *err)
{
	return additions_add(records, record) ? 0 : error_errno(err, ENOMEM, "cannot read a tuning's results");
}

/* A forced search also returns what it was given: it would have made those itself. */
static int read_results(struct results *results, struct error *err)
{
	cleanup_known struct known known = { .given.count = 0 };
	struct additions all = { 0 };
	int result = -1;

	for (int tries = 0; result < 0 && tries < TRIES && (!tries || err->code == EAGAIN); tries++) {
		additions_free(&all);
		clock_sleep(tries ? PAUSE_MS : 0);
		result = collect_read(results->run, results->process, results->file, READER_UNTOUCHED,
				      &(struct reader_visitor){ .record = keep_record, .context = &all },
				      &(int64_t){ 0 }, err);
	}
	if (result == 0)
		result = known_read(&known, results->process, results->file, err);
	array_for_each(found, &all) {
		const struct baseline_item *item = result < 0 ? NULL : known_find(&known, found->record.key);
		const bool is_new = known_is_news(item, results->kind, &found->record) || item->state == BASELINE_MADE;

		if (result == 0 && (is_new || results->process->profile.context.forced) &&
		    (result = keep_record(&results->records, &found->record, err)) == 0)
			results->records.items[results->records.count - 1].replaces = is_new;
	}
	additions_free(&all);
	return result;
}

/* One of the user's files, which may be missing. */
struct target {
	int dir_fd, fd;
	struct stat status;
	bool is_task_cache;
	bool lacked_any; /* of a text's records, so that it needs another look */
	char temporary[FILE_PATH_SIZE + 48];
};

static void target_close(struct target *target)
{
	close_fd(&target->fd);
	if (*target->temporary)
		unlinkat(target->dir_fd, target->temporary, 0);
}

/* The file's mode follows its directory's, as the user's umask is not known here. */
static int open_beside(struct target *target, const char *file)
{
	struct stat dir;

	text_format(target->temporary, sizeof target->temporary, "%s.%s.temp", file, fs_random_name().text);
	const int fd = fs_open_regular(target->dir_fd, target->temporary, O_RDWR | O_CREAT | O_EXCL);

	if (fd >= 0 && fstat(target->dir_fd, &dir) == 0)
		fchmod(fd, target->fd >= 0 ? target->status.st_mode & 0777 : dir.st_mode & 0664);
	return fd;
}

/* So that a later process of the task does not take our own results for the user's records. */
static void keep_untouched(const struct target *target, int fd)
{
	if (target->is_task_cache && (target->fd < 0 || target->status.st_mtim.tv_nsec == UNTOUCHED_NS))
		give_stamp_untouched(fd);
}

static int replace_target(struct target *target, const char *file, int fd)
{
	keep_untouched(target, fd);
	if (target->fd < 0 && linkat(target->dir_fd, target->temporary, target->dir_fd, file, 0) == 0)
		return 0;
	return target->fd < 0 && errno == EEXIST ? 0
						 : renameat(target->dir_fd, target->temporary, target->dir_fd, file);
}

/* New lines are appended, as MIOpen does, so other nodes' stay too. */
static int merge_text(struct results *results, struct target *target, struct error *err)
{
	cleanup(buffer_free) struct buffer text = { 0 }, merged = { 0 };
	const size_t size = target->fd < 0 ? 0 : (size_t)target->status.st_size;

	if (size > READER_MAX_TEXT)
		return error_errno(err, EFBIG, "cannot read %s", results->file);
	if (buffer_reserve(&text, size + 1) < 0 ||
	    (size && fs_read_at(target->fd, text.data, size, 0) != (ssize_t)size) ||
	    textmerge(results->kind, (struct bytes){ text.data, size }, &results->records, &merged) < 0)
		return error_errno(err, errno, "cannot read %s", results->file);
	array_for_each(record, &results->records)
		target->lacked_any |= record->is_written;
	if (!target->lacked_any)
		return 0;
	const bool appends = target->fd >= 0 && merged.size > size && !memcmp(merged.data, text.data, size);
	const size_t from = appends ? size : 0;
	cleanup_close int fd =
		appends ? openat(target->dir_fd, results->file, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC)
			: open_beside(target, results->file);

	if (fd < 0 || write(fd, merged.data + from, merged.size - from) != (ssize_t)(merged.size - from) ||
	    (!appends && replace_target(target, results->file, fd) < 0))
		return error_errno(err, errno, "cannot write %s", results->file);
	if (appends)
		keep_untouched(target, fd);
	return 0;
}

/* As generations in a spool. */
enum {
	RANK_GIVEN = 1,
	RANK_PRESENT,
	RANK_NEW
};

static int spool_present(void *spool, const struct record *record, struct error *err)
{
	return spool_add(spool, &(struct entry){ .record = *record, .generation = RANK_PRESENT }, err);
}

static int write_sorted(const struct results *results, struct spool *spool, int fd, struct error *err)
{
	cleanup_cursor struct cursor *cursor = spool_read(spool, err);
	cleanup(writer_free) struct writer *writer =
		cursor ? writer_open(fd, results->kind, &results->run->work, err) : NULL;
	enum lookup found;

	if (!writer)
		return -1;
	while ((found = cursor_next(cursor, err)) == LOOKUP_FOUND)
		if (cursor_load(cursor, err) != VERDICT_SOUND ||
		    writer_add(writer, &cursor->head.entry.record, err) < 0)
			return -1;
	return found == LOOKUP_FAILED ? -1 : writer_finish(writer, err);
}

/* A database is written anew, so that none is live on shared storage. */
static int merge_database(struct results *results, struct target *target, struct error *err)
{
	cleanup(spool_free) struct spool *spool =
		spool_open(&results->run->work, &results->process->profile.build, results->file, err);
	const struct reader_source source = { .kind = results->kind,
					      .dir = &(struct dir){ .fd = target->dir_fd },
					      .path = results->file,
					      .fd = target->fd,
					      .scratch = &results->run->work };

	if (!spool || (target->fd >= 0 &&
		       reader_visit(&source, &(struct reader_visitor){ .record = spool_present, .context = spool },
				    NULL, err) < 0))
		return -1;
	array_for_each(found, &results->records)
		if (spool_add(spool,
			      &(struct entry){ .record = found->record,
					       .generation = found->replaces ? RANK_NEW : RANK_GIVEN },
			      err) < 0)
			return -1;
	cleanup_close int fd = open_beside(target, results->file);

	if (fd < 0)
		return error_errno(err, errno, "cannot write %s", results->file);
	if (write_sorted(results, spool, fd, err) < 0)
		return -1;
	dbfile_remove_journals(target->dir_fd, results->file);
	return replace_target(target, results->file, fd) < 0 ? error_errno(err, errno, "cannot write %s", results->file)
							     : 0;
}

/* Other nodes may write there too, and there is no lock on shared storage, so it goes on until a look finds all. */
static int merge_into_dir(struct results *results, int dir_fd, bool is_task_cache, struct error *err)
{
	for (int tries = 0; tries < TRIES; tries++) {
		cleanup(target_close) struct target target = { .dir_fd = dir_fd,
							       .fd = fs_open_input(dir_fd, results->file),
							       .is_task_cache = is_task_cache };

		if (target.fd < 0 ? errno != ENOENT
				  : fstat(target.fd, &target.status) < 0 || !S_ISREG(target.status.st_mode))
			return error_errno(err, target.fd < 0 ? errno : EINVAL, "cannot read %s", results->file);
		if ((kind_traits(results->kind)->is_sqlite ? merge_database : merge_text)(results, &target, err) < 0)
			return -1;
		if (!target.lacked_any)
			break;
	}
	return 0;
}

/* A task's cache that is warmed is also saved, and must not get the credit for these. */
static void disown_task_records(const struct rundir *run, const struct process *process)
{
	static struct hello hello;
	char path[PATH_MAX];
	struct error err;
	const char *cache = process_read_hello(process, &hello, &err) < 0
				    ? NULL
				    : variables_get(process_words(&hello), DB_VARIABLE);

	if (!cache ||
	    !text_format(path, sizeof path, PROCESSES_DIR "/" TASK_CACHE_PREFIX "%s/" HELLO_FILE, basename(cache)))
		return;
	cleanup_close int fd = fs_open_regular(run->top.fd, path, O_WRONLY);

	if (fd >= 0)
		fs_write_at(fd, &(uint32_t){ HELLO_WITHOUT_SHIM | HELLO_COPIED_RECORDS }, sizeof hello.flags,
			    offsetof(struct hello, flags));
}

/* Each forked child says goodbye too, so a file is returned again, but only once it has changed. */
static bool was_returned(const struct process *process, const char *file, const struct stamp *stamp)
{
	struct stamp then;

	return fs_read_exactly(process->known.fd, process_flat_name(RETURNED_PREFIX, file).text, &then, sizeof then) &&
	       !memcmp(&then, stamp, sizeof then);
}

/* Up to ROCm 6.1, MIOpen writes its perf database just by opening it, so a changed file proves no tuning. */
static enum lookup find_results(const struct rundir *run, const struct process *process, const struct names *files,
				struct error *err)
{
	if (process->profile.context.forced)
		return LOOKUP_FOUND;
	array_for_each(file, files) {
		cleanup(results_free) struct results results = {
			.run = run, .process = process, .file = *file, .kind = files_kind(*file)
		};
		const struct stamp stamp = process_stamp(process, *file);

		if (!kind_traits(results.kind)->is_tuning)
			continue;
		if (was_returned(process, *file, &stamp))
			return LOOKUP_FOUND;
		if (read_results(&results, err) < 0)
			return LOOKUP_FAILED;
		if (results.records.count)
			return LOOKUP_FOUND;
	}
	return LOOKUP_NONE;
}

/* The directory that MIOpen would have used, where no descriptor of it has come and the results would else be missed:
 * the one that a program without the shim was kept from, or the home's if the user has not asked for us. */
static bool find_lost_directory(const struct step *step, const struct process *process, char path[PATH_MAX])
{
	const char *own = step->own_records;

	if (process_is_task_cache(process) && *own == '~')
		return text_format(path, PATH_MAX, "%s%s", step->context.home, own + 1);
	if (process_is_task_cache(process) && *own)
		return text_format(path, PATH_MAX, "%s/%s", *own == '/' ? "" : step->context.directory, own);
	return step->by_default && *step->context.home && !(step_is(step, MODE_PERSIST) && process->profile.is_known) &&
	       text_format(path, PATH_MAX, "%s/.config/miopen", step->context.home);
}

static int make_path(struct dir *dir, char *path, struct error *err)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	mkdir(path, 0700);
	return dir_open(dir, path, err);
}

int results_return(const void *argument, void *result, struct error *err)
{
	const struct greet_request *request = argument;
	cleanup_unlock int lock_fd = rundir_lock(request->run, "results");
	cleanup_process struct process process = PROCESS_CLOSED;
	cleanup(names_free) struct names files = { 0 };
	cleanup_dir struct dir lost = DIR_CLOSED;
	char path[PATH_MAX];
	struct error failure;
	int outcome = 0;

	(void)result;
	theirs_reach(request->fds);
	if (process_open(&process, request->run, request->process, err) < 0)
		return -1;
	process.profile.context.forced = process_is_forced(&process);
	process_list_files(&process, -1, &files);
	const enum lookup found = find_results(request->run, &process, &files, err);

	if (found != LOOKUP_FOUND)
		return found == LOOKUP_FAILED ? -1 : 0;
	if (request->fds[FD_TASK_RECORDS] >= 0)
		disown_task_records(request->run, &process);
	if (request->fds[FD_NAMED_RECORDS] < 0 && find_lost_directory(request->step, &process, path) &&
	    make_path(&lost, path, err) < 0)
		outcome = -1;
	const int targets[] = { request->fds[FD_TASK_RECORDS], request->fds[FD_NAMED_RECORDS], lost.fd };

	array_for_each(file, &files) {
		cleanup(results_free) struct results results = {
			.run = request->run, .process = &process, .file = *file, .kind = files_kind(*file)
		};
		const struct stamp stamp = process_stamp(&process, *file);

		if (kind_traits(results.kind)->holds_kernels || was_returned(&process, *file, &stamp))
			continue;
		if (read_results(&results, err) < 0)
			return -1;
		for (size_t i = 0; i < COUNT_OF(targets) && results.records.count; i++) {
			if (targets[i] >= 0 && merge_into_dir(&results, targets[i], i == 0, &failure) < 0) {
				*err = failure;
				outcome = -1;
			}
		}
		if (outcome == 0)
			fs_replace(&process.known, process_flat_name(RETURNED_PREFIX, *file).text, &stamp, sizeof stamp,
				   &failure);
	}
	return outcome;
}
