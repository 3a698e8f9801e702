#include "transfer/give_kernels.h"

#include "miopen/kerneldb.h"
#include "transfer/stock.h"
#include "transfer/system.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/watchdog.h"

#include <sys/stat.h>

#define GUARD_MESSAGE "miopen-cache: strict mode: this kernel is not in the store; run the program with persist first"

enum {
	/* What is written under one watchdog. */
	TRANSACTION_BYTES = 4 << 20
};

/* The copying of kernels into one private database. */
struct copy {
	struct giving *giving;
	const struct process *process;
	char path[PATH_MAX], temporary[PATH_MAX];
	struct kerneldb *db;
	struct watchdog watchdog;
	uint64_t most, used; /* bytes */
	int64_t last, deadline;
	bool is_large, is_cut, lacks_room;
};

static void copy_free(struct copy *copy)
{
	kerneldb_close(&copy->db);
	watchdog_disarm(&copy->watchdog);
	if (*copy->temporary)
		unlink(copy->temporary);
}

static int make_parent(const struct process *process, const char *file, struct error *err)
{
	cleanup_dir struct dir dir = DIR_CLOSED;
	char name[FILE_PATH_SIZE];

	text_format(name, sizeof name, "%.*s", (int)strcspn(file, "/"), file);
	return strchr(file, '/') ? dir_make_at(&dir, &process->cache, name, err) : 0;
}

/* Always the same name, so that what a killed round left there goes. */
static void name_temporary(struct copy *copy)
{
	text_format(copy->temporary, sizeof copy->temporary, "%s/copying-kernels", copy->process->home.path);
	unlink(copy->temporary);
}

static int open_target(struct copy *copy, struct error *err)
{
	const struct kerneldb_options options = { .layout = KERNELDB_PRIVATE,
						  .guard = step_is(copy->giving->step, MODE_STRICT) ? GUARD_MESSAGE
												    : NULL,
						  .large = copy->is_large };

	if (access(copy->path, F_OK) == 0) {
		copy->watchdog = watchdog_arm();
		copy->db = kerneldb_open(copy->path, KERNELDB_PRIVATE, err);
	} else {
		name_temporary(copy);
		copy->db = kerneldb_create(copy->temporary, &options, err);
	}
	return copy->db ? 0 : -1;
}

static enum visit copy_kernel(void *context, int64_t number, const struct record *record, struct error *err)
{
	struct copy *copy = context;
	const uint64_t size = 2 * stock_kernel_bytes(record->key.size + record->value.size);

	if (!copy->db)
		watchdog_disarm(&copy->watchdog);
	copy->is_cut = copy->used >= copy->most || clock_ms() > copy->deadline;
	copy->lacks_room = !copy->is_cut && !space_take(copy->giving->space, size);
	if (copy->is_cut || copy->lacks_room)
		return VISIT_STOP;
	if ((!copy->db && open_target(copy, err) < 0) || kerneldb_add(copy->db, record, err) < 0)
		return VISIT_FAILED;
	copy->used += size;
	copy->last = number;
	return VISIT_MORE;
}

/* MIOpen may have made the file meanwhile; then the next round adds to that. */
static int name_target(struct copy *copy, const char *file, struct error *err)
{
	if (make_parent(copy->process, file, err) < 0)
		return -1;
	if (link(copy->temporary, copy->path) < 0)
		return error_errno(err, errno == EEXIST ? EBUSY : errno, "cannot create %s", copy->path);
	return 0;
}

static int note_delivered(const struct process *process, const char *file, int64_t last, struct error *err)
{
	struct bookmark bookmark = process_read_bookmark(process, file);

	bookmark.delivered = last;
	return process_write_bookmark(process, file, &bookmark, err);
}

/* Afterwards `is_cut` tells whether there is room for more than it has copied. */
static int copy_kernels(struct copy *copy, const char *kernels, const char *file, struct error *err)
{
	struct giving *giving = copy->giving;

	text_format(copy->path, sizeof copy->path, "%s/%s", copy->process->cache.path, file);
	copy->last = process_read_bookmark(copy->process, file).delivered;
	/* SQLite shuts other readers out for a moment, before the first row. */
	copy->watchdog = watchdog_arm();
	const int visited = kernels ? kerneldb_visit(kernels, copy->last, copy_kernel, copy, err) : 0;

	if (!copy->db)
		watchdog_disarm(&copy->watchdog);
	if (visited < 0)
		return -1;
	if (copy->lacks_room)
		notes_add(&giving->notes, NOTE_REMARK, "not all kernels fit on the node for each process, %s",
			  space_limits(giving->step).text);
	giving->has_more |= copy->is_cut;
	if (!copy->db && step_is(giving->step, MODE_STRICT) && access(copy->path, F_OK) < 0 &&
	    open_target(copy, err) < 0)
		return -1;
	if (!copy->db)
		return 0;
	if (copy->deadline == CLOCK_NEVER)
		giving->shared.kernels += kerneldb_added(copy->db);
	if (kerneldb_finish(&copy->db, err) < 0 || (*copy->temporary && name_target(copy, file, err) < 0))
		return -1;
	watchdog_disarm(&copy->watchdog);
	return note_delivered(copy->process, file, copy->last, err);
}

static bool clone_model(struct giving *giving, const struct process *process, const char *kernels, const char *file)
{
	cleanup(copy_free) struct copy clone = { .giving = giving, .process = process };
	struct copy *copy = &clone;
	cleanup_close int from =
		strcmp(giving->model.kernels, kernels) ? -1 : fs_open_regular(AT_FDCWD, giving->model.path, O_RDONLY);
	struct stat status;
	struct error err;

	text_format(copy->path, sizeof copy->path, "%s/%s", copy->process->cache.path, file);
	if (from < 0 || fstat(from, &status) < 0 || access(copy->path, F_OK) == 0)
		return false;
	const uint64_t size = (uint64_t)status.st_size;

	name_temporary(copy);
	cleanup_close int to = size > space_room(giving->space, size)
				       ? -1
				       : fs_open_regular(AT_FDCWD, copy->temporary, O_WRONLY | O_CREAT | O_EXCL);

	if (to < 0 ||
	    (fs_reflink(to, from) == 0 ? !space_take(giving->space, size)
				       : space_reserve(giving->space, to, size) < size || fs_copy(to, from) < 0) ||
	    name_target(copy, file, &err) < 0)
		return false;
	return note_delivered(copy->process, file, giving->model.last, &err) == 0;
}

static int give_private(struct giving *giving, const struct process *process, const char *kernels, const char *file,
			int64_t deadline, struct error *err)
{
	cleanup(copy_free) struct copy copy = { .giving = giving, .process = process, .deadline = deadline };
	struct stat status;

	if (clone_model(giving, process, kernels, file))
		return 0;
	copy.most = process_stamp(process, file).size ? TRANSACTION_BYTES : UINT64_MAX;
	copy.is_large = stat(kernels, &status) == 0 && 2 * status.st_size > KERNELDB_LARGE_BYTES;
	if (copy_kernels(&copy, kernels, file, err) < 0)
		return -1;
	if (!copy.is_cut && !copy.lacks_room && *copy.temporary) {
		text_copy(giving->model.kernels, sizeof giving->model.kernels, kernels);
		text_copy(giving->model.path, sizeof giving->model.path, copy.path);
		giving->model.last = copy.last;
	}
	return 0;
}

/* MIOpen would make it with nine syncs of the disk. It still does if this fails. */
static void give_empty(struct giving *giving, const struct process *process, const char *file)
{
	cleanup(copy_free) struct copy copy = { .giving = giving, .process = process };
	cleanup_close int from = stock_open_empty_kernels(giving->run);
	struct error err;

	text_format(copy.path, sizeof copy.path, "%s/%s", process->cache.path, file);
	name_temporary(&copy);
	cleanup_close int to = fs_open_regular(AT_FDCWD, copy.temporary, O_WRONLY | O_CREAT | O_EXCL);

	if (from >= 0 && to >= 0 && fs_copy(to, from) == 0)
		name_target(&copy, file, &err);
}

static int guard(struct giving *giving, const struct process *process, const char *file, struct error *err)
{
	cleanup(copy_free) struct copy copy = { .giving = giving, .process = process };
	char name[FILE_PATH_SIZE + sizeof GUARDED_SUFFIX];

	if (copy_kernels(&copy, NULL, file, err) < 0)
		return -1;
	text_format(name, sizeof name, "%s" GUARDED_SUFFIX, file);
	return fs_replace(&process->cache, name, "", 0, err);
}

static bool has_stocked_kernels(const char *file, const void *stock)
{
	return files_traits(file)->holds_kernels && access(stock_kernels(stock, file).text, F_OK) == 0;
}

static int open_stock(const struct giving *giving, const struct process *process, struct dir *stock,
		      struct names *files, struct error *err)
{
	const struct build build = context_kernel_build(&process->profile.build, &process->profile.context);

	if (stock_open(stock, giving->run, build.id, err) < 0)
		return -1;
	stock_list_files(stock, files);
	names_keep(files, has_stocked_kernels, stock);
	return 0;
}

enum lookup give_first_kernels(struct giving *giving, struct process *process, int64_t deadline, struct error *err)
{
	cleanup(names_free) struct names files = { 0 };
	cleanup_dir struct dir stock = DIR_CLOSED;

	if (open_stock(giving, process, &stock, &files, err) < 0)
		return LOOKUP_FAILED;
	array_for_each(file, &files) {
		const struct stock_path kernels = stock_kernels(&stock, *file);

		if (!system_can_share(process, *file)) {
			if (give_private(giving, process, kernels.text, *file, deadline, err) < 0)
				return LOOKUP_FAILED;
		} else if (system_share(process, kernels.text, err) < 0) {
			return LOOKUP_FAILED;
		} else {
			process->profile.answer |= ANSWER_SYSTEM;
			if (!step_is(giving->step, MODE_STRICT))
				give_empty(giving, process, *file);
		}
	}
	if (process->profile.answer & ANSWER_SYSDB)
		system_list_kernel_files(process, &files);
	array_for_each(file, &files)
		if (step_is(giving->step, MODE_STRICT) && guard(giving, process, *file, err) < 0)
			return LOOKUP_FAILED;
	return files.count ? LOOKUP_FOUND : LOOKUP_NONE;
}

enum extent give_more_kernels(struct giving *giving, const struct process *process, struct error *err)
{
	cleanup(names_free) struct names files = { 0 };
	cleanup_dir struct dir stock = DIR_CLOSED;
	bool has_all = true;

	if (open_stock(giving, process, &stock, &files, err) < 0)
		return EXTENT_FAILED;
	array_for_each(file, &files) {
		const struct stock_path kernels = stock_kernels(&stock, *file);
		cleanup(copy_free) struct copy copy = {
			.giving = giving, .process = process, .most = TRANSACTION_BYTES, .deadline = CLOCK_NEVER
		};
		/* In strict, a database that came later would lack its guard. */
		if (system_shares(process, kernels.text) ||
		    (step_is(giving->step, MODE_STRICT) && !process_stamp(process, *file).size))
			continue;
		if (copy_kernels(&copy, kernels.text, *file, err) < 0)
			return EXTENT_FAILED;
		has_all &= !copy.is_cut;
	}
	return has_all ? EXTENT_ALL : EXTENT_SOME;
}
