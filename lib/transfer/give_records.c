#include "transfer/give_records.h"

#include "miopen/kinds.h"
#include "miopen/lockfiles.h"
#include "miopen/reader_source.h"
#include "miopen/textmerge.h"
#include "miopen/writer.h"
#include "store/choice.h"
#include "transfer/known.h"
#include "transfer/stock.h"
#include "transfer/theirs.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/watchdog.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

void give_stamp_untouched(int fd)
{
	futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { time(NULL) - 1, UNTOUCHED_NS } });
}

/* Gives `give` each key of the stock's segments after that number. */
static int choose_from_stock(const struct giving *giving, const struct process *process, const struct dir *dir,
			     const char *file, int64_t after, struct choice *choice, struct error *err)
{
	cleanup_merge struct merge merge = { 0 };
	const struct cursor *at;
	enum lookup found;

	stock_merge_init(&merge, giving->run, process->profile.build.id, file);
	if (stock_merge(dir, after, &merge, err) < 0)
		return -1;
	while ((found = merge_next(&merge, &at, err)) == LOOKUP_FOUND)
		if (choice_add(choice, &at->head.entry, stock_generation(&at->head.entry), err) < 0)
			return -1;
	return found == LOOKUP_FAILED ? -1 : choice_end(choice, err);
}

/* The writing of one file, which all processes with the same context and records of their own then get a copy of. */
struct rendering {
	enum file_kind kind;
	struct writer *writer;
	struct merge theirs;
	const struct cursor *their_next; /* NULL at the end */
	struct baseline given;
	struct notes *notes;
};

static void rendering_free(struct rendering *rendering)
{
	writer_free(&rendering->writer);
	merge_free(&rendering->theirs);
	baseline_free(&rendering->given);
}

/* `record` is NULL for a key that has only a generation. */
static int render(struct rendering *rendering, struct bytes key, const struct record *record, uint64_t generation,
		  struct error *err)
{
	struct baseline_item item = { .digest = entry_digest(key, (struct bytes){ 0 }), .generation = generation };

	if (record && writer_add(rendering->writer, record, err) == 0) {
		item.summary = record_summarize(rendering->kind, record);
		item.state = BASELINE_GIVEN;
	} else if (record && err->code != EBADMSG) {
		return -1;
	} else if (record) {
		notes_add(rendering->notes, NOTE_COMMON_FAULT, "skipped an entry: %s", err->text);
	}
	return baseline_add(&rendering->given, &item, err);
}

/* `item` is NULL at the end. */
static int render_item(void *context, const struct view_item *item, struct error *err)
{
	struct rendering *rendering = context;
	bool is_done = !item;

	while (rendering->their_next) {
		const struct entry *theirs = &rendering->their_next->head.entry;
		const int order = item ? bytes_compare(theirs->record.key, item->key) : -1;

		if (order > 0)
			break;
		const bool wins = order < 0 || !item->served || theirs->generation > RANK_HOME;

		if ((wins &&
		     render(rendering, theirs->record.key, &theirs->record, order ? 0 : item->generation, err) < 0) ||
		    merge_next(&rendering->theirs, &rendering->their_next, err) == LOOKUP_FAILED)
			return -1;
		is_done |= wins && !order;
	}
	return is_done ? 0
		       : render(rendering, item->key, item->served ? &item->served->record : NULL, item->generation,
				err);
}

static void note_unsuited(struct giving *giving, const struct process *process, const struct choice *choice)
{
	const struct buffer *made = &choice->unsuited_switches;
	const char *own = process->profile.context.switches;

	notes_add(&giving->notes, NOTE_REMARK,
		  "got none of %s, which were made under other settings (%.*s) than this program's (%.300s)",
		  text_count(choice->unsuited, "find record").text,
		  (int)(made->size ? made->size < 300 ? made->size : 300 : 4),
		  made->size ? (const char *)made->data : "none", *own ? own : "none");
}

/* `dir` is NULL to leave the stock out. */
static int make_master(struct giving *giving, const struct process *process, const struct dir *dir, const char *file,
		       const char *master, const char *given, struct error *err)
{
	const struct dir *work = &giving->run->work;
	cleanup(rendering_free) struct rendering rendering = { .kind = files_kind(file), .notes = &giving->notes };
	cleanup(choice_free) struct choice choice =
		choice_for(rendering.kind, process->profile.context.switches, render_item, &rendering);
	cleanup_close int fd = fs_open_regular(work->fd, "rendering", O_RDWR | O_CREAT | O_TRUNC);
	bool any = false;

	if (fd < 0)
		return error_at(err, errno, "cannot write in", work, NULL);
	stock_merge_init(&rendering.theirs, giving->run, process->profile.build.id, file);
	if (!(rendering.writer = writer_open(fd, rendering.kind, work, err)) ||
	    theirs_merge(process, file, &rendering.theirs, err) < 0 ||
	    merge_next(&rendering.theirs, &rendering.their_next, err) == LOOKUP_FAILED ||
	    (dir && choose_from_stock(giving, process, dir, file, 0, &choice, err) < 0) ||
	    render_item(&rendering, NULL, err) < 0)
		return -1;
	array_for_each(item, &rendering.given)
		any |= item->state == BASELINE_GIVEN;
	if (!any && choice.unsuited)
		note_unsuited(giving, process, &choice);
	if ((any && writer_finish(rendering.writer, err) < 0) || baseline_write(&rendering.given, work, given, err) < 0)
		return -1;
	return renameat(work->fd, "rendering", work->fd, master) < 0
		       ? error_at(err, errno, "cannot write in", work, NULL)
		       : 0;
}

/* In a process's directory: the copy of a master, before it is given. */
static struct flat_name copy_of(const char *file)
{
	return process_flat_name("copy", file);
}

/* Beside a whole copy that was made ahead: a link to its master. */
static struct flat_name original_of(const char *file)
{
	return process_flat_name("original", file);
}

static int copy_master(const struct process *process, const char *file, int master_fd)
{
	cleanup_close int fd = fs_open_regular(process->home.fd, copy_of(file).text, O_WRONLY | O_CREAT | O_TRUNC);

	if (fd < 0 || (fs_reflink(fd, master_fd) < 0 && fs_copy(fd, master_fd) < 0))
		return -1;
	give_stamp_untouched(fd);
	return 0;
}

/* The names of a rendered file that processes get copies of. */
struct master {
	char name[64], given[80], number[80];
};

static struct master name_master(const struct process *process, const char *file, bool with_stock)
{
	const struct profile *profile = &process->profile;
	char identity[SWITCHES_SIZE + 512];
	struct master master = { .name = "master." };

	text_hex(identity, &profile->theirs, sizeof profile->theirs);
	text_append(identity, sizeof identity, " %s %s %d %s", profile->build.id, file, with_stock,
		    context_switches_for(&profile->context, files_kind(file)));
	const struct digest digest = entry_digest(bytes_of(identity), (struct bytes){ 0 });

	text_hex(master.name + strlen(master.name), &digest, sizeof digest);
	text_format(master.given, sizeof master.given, "%s.given", master.name);
	text_format(master.number, sizeof master.number, "%s.number", master.name);
	return master;
}

/* Returns a descriptor of the master, which has the stock's segments up to `last`. */
static int open_master(struct giving *giving, const struct process *process, const struct dir *dir, const char *file,
		       int64_t last, const struct master *master, struct error *err)
{
	const struct dir *work = &giving->run->work;
	int64_t number;

	if (!fs_read_exactly(work->fd, master->number, &number, sizeof number) || number != last) {
		unlinkat(work->fd, master->number, 0);
		if (make_master(giving, process, dir, file, master->name, master->given, err) < 0 ||
		    fs_replace(work, master->number, &last, sizeof last, err) < 0)
			return -1;
	}
	const int fd = fs_open_regular(work->fd, master->name, O_RDONLY);

	return fd < 0 ? error_at(err, errno, "cannot read in", work, NULL) : fd;
}

static bool is_copied(const struct process *process, const char *file, const struct stat *master)
{
	struct stat original;

	return fstatat(process->home.fd, original_of(file).text, &original, 0) == 0 && fs_is_same(&original, master);
}

static int give_copy(const struct process *process, const char *file, int master_fd, const struct stat *master,
		     struct error *err)
{
	const struct flat_name copy = copy_of(file);
	const bool is_ready = is_copied(process, file, master);

	unlinkat(process->home.fd, original_of(file).text, 0);
	if ((is_ready || copy_master(process, file, master_fd) == 0) &&
	    renameat(process->home.fd, copy.text, process->cache.fd, file) == 0)
		return 0;
	error_at(err, errno, "cannot write", &process->cache, file);
	unlinkat(process->home.fd, copy.text, 0);
	return -1;
}

/* `dir` is NULL for the user's own records alone, which are given whether they fit or not. */
static int give_file(struct giving *giving, const struct process *process, const struct dir *dir, const char *file,
		     struct error *err)
{
	const struct master master = name_master(process, file, dir);
	const unsigned copies = faccessat(giving->run->work.fd, master.name, F_OK, 0) == 0 ? 1 : 2;

	if (dir && !space_take(giving->space, copies * dir_bytes(dir))) {
		notes_add(&giving->notes, NOTE_REMARK, "not all records fit on the node for each process, %s",
			  space_limits(giving->step).text);
		return give_file(giving, process, NULL, file, err);
	}
	const struct flat_name given = process_flat_name(GIVEN_PREFIX, file);
	struct bookmark bookmark = { .delivered = dir ? stock_last(dir) : INT64_MAX };
	cleanup_close int fd = open_master(giving, process, dir, file, bookmark.delivered, &master, err);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	const uint64_t size = (uint64_t)status.st_size;

	/* The file comes last, so that nothing in it can pass for the process's own work. */
	bookmark.collected.size = size;
	unlinkat(process->known.fd, given.text, 0);
	if (linkat(giving->run->work.fd, master.given, process->known.fd, given.text, 0) < 0)
		return error_at(err, errno, "cannot write in", &process->known, NULL);
	if (process_write_bookmark(process, file, &bookmark, err) < 0)
		return -1;
	return size ? give_copy(process, file, fd, &status, err) : 0;
}

struct delivery {
	const struct known *known;
	struct additions additions;
};

static void delivery_free(struct delivery *delivery)
{
	additions_free(&delivery->additions);
}

static int add_if_lacking(void *context, const struct view_item *item, struct error *err)
{
	struct delivery *delivery = context;
	const struct baseline_item *known = known_find(delivery->known, item->key);

	/* One that counts as given may be missing: a round can be killed between noting it and writing it. */
	if (!item->served || (known && known->state == BASELINE_MADE))
		return 0;
	struct addition *added = additions_add(&delivery->additions, &item->served->record);

	if (!added)
		return error_errno(err, ENOMEM, "cannot deliver records");
	added->generation = known && known->generation > item->generation ? known->generation : item->generation;
	return 0;
}

/* MIOpen reads a file again once the stamp beside it is later than its last reading, by the monotonic clock. */
static int replace_text(const struct process *process, const char *file, struct bytes text, bool is_untouched,
			struct error *err)
{
	cleanup_close int fd = fs_open_regular(process->home.fd, "copying", O_WRONLY | O_CREAT | O_TRUNC);
	char name[FILE_PATH_SIZE + 8], now[24];

	if (fd < 0 || fs_write_at(fd, text.data, text.size, 0) < 0)
		return error_at(err, errno, "cannot write", &process->cache, file);
	if (is_untouched)
		give_stamp_untouched(fd);
	text_format(name, sizeof name, "%s.time", file);
	text_format(now, sizeof now, "%" PRId64, clock_us() * 1000 + 999);
	if (fs_replace(&process->cache, name, now, strlen(now), err) < 0)
		return -1;
	return renameat(process->home.fd, "copying", process->cache.fd, file) < 0
		       ? error_at(err, errno, "cannot write", &process->cache, file)
		       : 0;
}

static int deliver(struct giving *giving, const struct process *process, const char *file, struct known *known,
		   struct additions *additions, struct error *err)
{
	const enum file_kind kind = files_kind(file);
	cleanup(buffer_free) struct buffer text = { 0 }, merged = { 0 };
	cleanup_dir struct dir temporary = DIR_CLOSED;
	uint64_t count = 0;
	WATCHDOG;
	cleanup(lockfiles_release) struct record_lock lock = RECORD_LOCK_OPEN;

	if (dir_make_at(&temporary, &process->home, TEMPORARY_DIR, err) < 0 ||
	    lockfiles_take(&lock, &process->cache, &temporary, file, err) < 0)
		return -1;
	const struct stamp stamp = process_stamp(process, file);

	if (fs_read_file(process->cache.fd, file, READER_MAX_TEXT, &text) < 0 && errno != ENOENT)
		return error_at(err, errno, "cannot read", &process->cache, file);
	/* Ending a torn line would make it look whole. */
	if (text.size && text.data[text.size - 1] != '\n')
		return 0;
	if (textmerge(kind, buffer_bytes(&text), additions, &merged) < 0)
		return error_errno(err, ENOMEM, "cannot deliver records");
	array_for_each(addition, additions) {
		count += addition->is_written;
		if (addition->is_written &&
		    known_add(known, kind, &addition->record, addition->generation, BASELINE_GIVEN, err) < 0)
			return -1;
	}
	if (count &&
	    (known_write(known, process, file, err) < 0 ||
	     replace_text(process, file, buffer_bytes(&merged), !stamp.size || stamp_is_untouched(&stamp), err) < 0))
		return -1;
	counts_add(&giving->shared, kind, count);
	return 0;
}

static int give_news(struct giving *giving, const struct process *process, const struct dir *dir, const char *file,
		     struct error *err)
{
	struct bookmark bookmark = process_read_bookmark(process, file);
	const int64_t last = stock_last(dir);
	cleanup_known struct known known = { .given.count = 0 };
	cleanup(delivery_free) struct delivery delivery = { .known = &known };
	cleanup(choice_free) struct choice choice =
		choice_for(files_kind(file), process->profile.context.switches, add_if_lacking, &delivery);

	if (last <= bookmark.delivered || files_traits(file)->is_sqlite ||
	    (files_traits(file)->has_switches && !process_trust_now(process).find_records))
		return 0;
	if (known_read(&known, process, file, err) < 0 ||
	    choose_from_stock(giving, process, dir, file, bookmark.delivered, &choice, err) < 0 ||
	    (delivery.additions.count && deliver(giving, process, file, &known, &delivery.additions, err) < 0))
		return -1;
	bookmark.delivered = last;
	return process_write_bookmark(process, file, &bookmark, err);
}

static int give_records(struct giving *giving, const struct process *process, bool is_first, struct error *err)
{
	cleanup(names_free) struct names files = { 0 };
	cleanup_dir struct dir stock = DIR_CLOSED;
	int result = 0;

	if (stock_open(&stock, giving->run, process->profile.build.id, err) < 0)
		return -1;
	stock_list_files(&stock, &files);
	if (is_first)
		theirs_list_files(process, &files);
	array_for_each(file, &files) {
		cleanup_dir struct dir dir = DIR_CLOSED;

		if (files_traits(*file)->holds_kernels || strchr(*file, '/'))
			continue;
		if (stock_open_file(&dir, &stock, *file, err) < 0)
			return -1;
		/* A file that is there was inherited from an ended process. */
		if (is_first && !process_stamp(process, *file).inode)
			result |= give_file(giving, process, &dir, *file, err);
		else if (process->profile.has_own_locks)
			result |= give_news(giving, process, &dir, *file, err);
	}
	return result;
}

int give_first_records(struct giving *giving, const struct process *process, struct error *err)
{
	return give_records(giving, process, true, err);
}

int give_more_records(struct giving *giving, const struct process *process, struct error *err)
{
	return give_records(giving, process, false, err);
}

/* Only where room is plentiful, so that the kernels lose none to a copy that may not be used. */
static void copy_early(struct giving *giving, const struct process *process, const char *file,
		       const struct master *master, uint64_t bytes)
{
	enum {
		PLENTY = 64
	};
	const struct flat_name original = original_of(file);
	const int work_fd = giving->run->work.fd;
	cleanup_close int fd = fs_open_regular(work_fd, master->name, O_RDONLY);

	if (fd >= 0 && faccessat(process->home.fd, original.text, F_OK, 0) < 0 &&
	    space_room(giving->space, PLENTY * bytes) >= PLENTY * bytes && space_take(giving->space, bytes) &&
	    copy_master(process, file, fd) == 0 &&
	    linkat(work_fd, master->name, process->home.fd, original.text, 0) < 0)
		unlinkat(process->home.fd, copy_of(file).text, 0);
}

void give_prepare_records(struct giving *giving, const struct process *process)
{
	cleanup(names_free) struct names files = { 0 };
	cleanup_dir struct dir stock = DIR_CLOSED;
	struct error err;

	if (stock_open(&stock, giving->run, process->profile.build.id, &err) == 0)
		stock_list_files(&stock, &files);
	array_for_each(file, &files) {
		const struct master master = name_master(process, *file, true);
		cleanup_dir struct dir dir = DIR_CLOSED;

		if (files_traits(*file)->holds_kernels || strchr(*file, '/') ||
		    stock_open_file(&dir, &stock, *file, &err) < 0 || !stock_last(&dir))
			continue;
		if (faccessat(giving->run->work.fd, master.name, F_OK, 0) < 0 &&
		    space_take(giving->space, dir_bytes(&dir)))
			close_fd(&(int){ open_master(giving, process, &dir, *file, stock_last(&dir), &master, &err) });
		copy_early(giving, process, *file, &master, dir_bytes(&dir));
	}
}
