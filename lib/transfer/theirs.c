#include "transfer/theirs.h"

#include "miopen/kinds.h"
#include "miopen/reader.h"
#include "store/spool.h"
#include "util/text.h"

#include <linux/magic.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static const char *const rank_names[] = { [RANK_HOME] = "home", [RANK_NAMED] = "named", [RANK_TASK] = "task" };

enum ruling theirs_rule(const struct naming *naming)
{
	if (naming->records != DIRECTORY_KEPT && naming->kernels != DIRECTORY_KEPT && !naming->disables_cache)
		return RULING_OURS;
	return naming->by_default ? RULING_THEIRS : RULING_OVERRIDDEN;
}

static bool is_on_node(int fd)
{
	/* The last three are XFS, F2FS and ZFS. */
	static const uint32_t local[] = { TMPFS_MAGIC,		 RAMFS_MAGIC, EXT4_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
					  OVERLAYFS_SUPER_MAGIC, 0x58465342,  0xf2f52010,	0x2fc12fc1 };
	struct statfs system;

	if (fstatfs(fd, &system) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(local); i++)
		if ((uint32_t)system.f_type == local[i])
			return true;
	return false;
}

bool theirs_has_kernels(int dir_fd)
{
	cleanup(names_free) struct names files = { 0 };

	process_list_files(&(struct process){ .cache.fd = dir_fd }, -1, &files);
	array_for_each(file, &files)
		if (files_traits(*file)->holds_kernels)
			return true;
	return false;
}

enum directory_kind theirs_directory_kind(int fd)
{
	if (fd < 0)
		return DIRECTORY_NONE;
	return is_on_node(fd) && !theirs_has_kernels(fd) ? DIRECTORY_THROW_AWAY : DIRECTORY_KEPT;
}

void theirs_reach(const int fds[HELLO_FDS])
{
	for (size_t i = FD_TASK_RECORDS; i < HELLO_FDS; i++)
		if (fds[i] >= 0 && faccessat(fds[i], ".", R_OK, 0) < 0 && errno == EACCES &&
		    setns(fds[FD_USER_NAMESPACE], CLONE_NEWUSER) == 0)
			return;
}

struct intake {
	struct spool *spool;
	enum file_kind kind;
	enum their_rank rank;
	struct notes *notes;
};

static int take_record(void *context, const struct record *record, struct error *err)
{
	const struct intake *intake = context;

	if (record_check(intake->kind, record, err) < 0)
		return 0;
	return spool_add(intake->spool, &(struct entry){ .record = *record, .generation = intake->rank }, err);
}

static void note_damage(void *context, const char *text)
{
	notes_add(((const struct intake *)context)->notes, NOTE_REMARK, "your own %s", text);
}

static int convert(const struct rundir *run, const struct process *process, int dir_fd, const char *file, int fd,
		   struct intake *intake, const char *name, struct error *err)
{
	cleanup(spool_free) struct spool *spool = spool_open(&run->work, &process->profile.build, file, err);
	const struct reader_source source = { .kind = intake->kind,
					      .dir = &(struct dir){ .fd = dir_fd },
					      .path = file,
					      .fd = fd,
					      .scratch = &run->work,
					      .hand_edited = true };

	intake->spool = spool;
	if (!spool ||
	    reader_visit(&source,
			 &(struct reader_visitor){ .record = take_record, .damage = note_damage, .context = intake },
			 NULL, err) < 0)
		return -1;
	return spool_save(spool, &run->work, name, err);
}

static int read_file(const struct rundir *run, struct process *process, int dir_fd, const char *file,
		     struct intake *intake, struct error *err)
{
	cleanup_dir struct dir theirs = DIR_CLOSED;
	char identity[512], name[64] = "theirs.", lock_name[80];
	struct stat status;

	if (fstatat(dir_fd, file, &status, 0) < 0 || !S_ISREG(status.st_mode) || !status.st_size ||
	    (intake->rank == RANK_TASK && status.st_mtim.tv_nsec == UNTOUCHED_NS))
		return 0;
	text_format(identity, sizeof identity, "%s %s %d %ju %ju %jd %jd.%ld", process->profile.build.id, file,
		    intake->rank, (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, (intmax_t)status.st_size,
		    (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	const struct digest digest = entry_digest(bytes_of(identity), (struct bytes){ 0 });

	text_hex(name + strlen(name), &digest, sizeof digest);
	text_format(lock_name, sizeof lock_name, "%s.lock", name);
	cleanup_unlock int lock_fd = rundir_lock(run, lock_name);

	if (faccessat(run->work.fd, name, F_OK, 0) < 0) {
		cleanup_close int fd = fs_open_input(dir_fd, file);

		if (fd < 0)
			return error_errno(err, errno, "cannot read %s", file);
		if (convert(run, process, dir_fd, file, fd, intake, name, err) < 0)
			return -1;
	}
	if (dir_make_at(&theirs, &process->home, THEIRS_DIR, err) < 0)
		return -1;
	if (linkat(run->work.fd, name, theirs.fd, process_flat_name(rank_names[intake->rank], file).text, 0) < 0)
		return error_at(err, errno, "cannot write in", &theirs, NULL);
	for (size_t i = 0; i < sizeof digest.bytes; i++)
		process->profile.theirs.bytes[i] ^= digest.bytes[i];
	return 0;
}

void theirs_read(const struct rundir *run, struct process *process, int fd, enum their_rank rank, struct notes *notes)
{
	cleanup(names_free) struct names names = { 0 };
	struct error err;

	if (fd >= 0 && dir_list(&(struct dir){ .fd = fd, .path = "a directory of yours" }, &names, &err) < 0)
		notes_add(notes, NOTE_COMMON_FAULT, "left out your own records: %s", err.text);
	array_for_each(file, &names) {
		struct intake intake = { .kind = files_kind(*file), .rank = rank, .notes = notes };

		if (files_is_cache(*file) && !kind_traits(intake.kind)->holds_kernels &&
		    read_file(run, process, fd, *file, &intake, &err) < 0)
			notes_add(notes, NOTE_COMMON_FAULT, "left out your own records: %s", err.text);
	}
}

void theirs_list_files(const struct process *process, struct names *files)
{
	cleanup(names_free) struct names names = dir_names_at(&process->home, THEIRS_DIR);

	array_for_each(name, &names)
		if (strchr(*name, '.') && files_is_cache(strchr(*name, '.') + 1))
			names_add_once(files, strchr(*name, '.') + 1);
}

int theirs_merge(const struct process *process, const char *file, struct merge *merge, struct error *err)
{
	cleanup_dir struct dir theirs = DIR_CLOSED;

	if (dir_open_at(&theirs, &process->home, THEIRS_DIR, err) < 0)
		return 0;
	for (enum their_rank rank = RANK_HOME; rank <= RANK_TASK; rank++) {
		struct cursor *cursor =
			cursor_open(&theirs, process_flat_name(rank_names[rank], file).text, &merge->shelf, err);

		if (cursor ? merge_add(merge, &cursor, err) < 0 : err->code != ENOENT)
			return -1;
	}
	return 0;
}
