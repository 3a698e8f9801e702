/* Kernel and perf databases, with their journals. SQLite gives the fuzzer no guidance, and random bytes would never get
 * past its header. So an input picks a sound database and a way to read it, and then lists damage: a file, an offset
 * and a byte for each. */
#include <sqlite3.h>

#include "support/cachefile.h"
#include "util/text.h"

#define COUNTING "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 24) "
#define KERNELS \
	"CREATE TABLE kern_db (id INTEGER PRIMARY KEY, kernel_name, kernel_args, kernel_blob, kernel_hash, " \
	"uncompressed_size); CREATE UNIQUE INDEX i ON kern_db (kernel_name, kernel_args);" COUNTING \
	"INSERT INTO kern_db SELECT i - 6, 'k' || i, '', zeroblob(1 + i % 7 / 6 * 1200), lower(hex(zeroblob(16))), 0 " \
	"FROM n;"
#define TUNINGS \
	"CREATE TABLE config (id INTEGER PRIMARY KEY, layout, direction, data_type, mode, spatial_dim, batchsize, " \
	"in_channels, in_h, in_w, in_d, resultsave, resultrunning, useSaved);" \
	"CREATE TABLE perf_db (id INTEGER PRIMARY KEY, solver, config, params);" COUNTING \
	"INSERT INTO config SELECT i, 'NCHW', 'F', 'FP32', '1', 2, i, i, i, i, i, 0, 0, 0 FROM n;" \
	"INSERT INTO perf_db SELECT id, 'Solver', id, '1,2,3,4,5,6,7,8' FROM config;"
#define CHANGE "UPDATE kern_db SET kernel_args = ' -O3' WHERE id % 5 = 0;"

enum {
	MAIN,
	WAL,
	JOURNAL,
	FILES
};

static const char *const names[FILES] = { "db", "db-wal", "db-journal" };

static struct sample {
	enum file_kind kind;
	const char *sql;
	struct buffer files[FILES];
} samples[] = {
	{ FILE_KERNELS, .sql = KERNELS },
	{ FILE_KERNELS, .sql = KERNELS "PRAGMA journal_mode = WAL;" CHANGE },
	{ FILE_KERNELS, .sql = KERNELS "PRAGMA synchronous = OFF; BEGIN;" CHANGE },
	{ FILE_PERF_SQL, .sql = TUNINGS },
};

static void make_sample(struct sample *sample)
{
	char directory[PATH_MAX], path[PATH_MAX];
	sqlite3 *db;

	text_format(directory, sizeof directory, "%s/fuzz.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	require(mkdtemp(directory));
	text_format(path, sizeof path, "%s/db", directory);
	require(!sqlite3_open(path, &db) && !sqlite3_exec(db, "PRAGMA page_size = 512", NULL, NULL, NULL) &&
		!sqlite3_exec(db, sample->sql, NULL, NULL, NULL));
	for (int i = 0; i < FILES; i++) {
		text_format(path, sizeof path, "%s/%s", directory, names[i]);
		require(!fs_read_file(AT_FDCWD, path, 1 << 16, &sample->files[i]) || errno == ENOENT);
	}
	sqlite3_close(db);
	fs_remove_tree(AT_FDCWD, directory);
}

static void damage(int fd, size_t size, const uint8_t edit[4])
{
	const size_t offset = get_be16(edit + 1) % (size + 1);

	require(edit[0] >= 0xfc ? !ftruncate(fd, (off_t)offset) : !fs_write_at(fd, edit + 3, 1, offset));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sample *sample = &samples[size ? data[0] % COUNT_OF(samples) : 0];
	int fds[FILES];

	if (!sample->files[MAIN].size)
		make_sample(sample);
	for (int i = 0; i < FILES; i++) {
		unlinkat(fuzz_dir()->fd, names[i], 0);
		fds[i] = sample->files[i].size ? fuzz_named_file(names[i], buffer_bytes(&sample->files[i])) : -1;
	}
	unlinkat(fuzz_dir()->fd, "db-shm", 0);
	for (size_t at = 1; at + 4 <= size; at += 4) {
		const int file = fds[data[at] % FILES] < 0 ? MAIN : data[at] % FILES;

		damage(fds[file], sample->files[file].size, data + at);
	}
	fuzz_round_trip(
		(struct reader_source){ .kind = sample->kind,
					.path = names[MAIN],
					.fd = fds[MAIN],
					.access = size && data[0] & 0x80 ? READER_ORDINARY : READER_UNTOUCHED });
	for (int i = 0; i < FILES; i++)
		close_fd(&fds[i]);
	return 0;
}
