/* miopen/reader.h: reads the records of a cache file that may be damaged, hostile, leased or in use. */
#pragma once
#include "miopen/record.h"
#include "util/fs.h"

/* Past one of these, or a limit of record.h, a file or the rest of it is damage. AMD's largest system files hold some
 * hundreds of megabytes of kernels, and 85 MB of find records. */
#define READER_MAX_DATABASE (UINT64_C(64) << 30)
#define READER_MAX_ROLLBACK (UINT64_C(4) << 30) /* a -wal, a -journal, and a database that must be rolled back */
#define READER_MAX_TEXT (UINT64_C(1) << 30)
enum {
	READER_MAX_RECORDS = 2 << 20
};

/* Descriptors stay the caller's and are only ever read with pread(): no lock is taken, no path is opened and nothing
 * appears beside the file. If it is in use, the caller must check afterwards that it did not change meanwhile. */
struct reader_source {
	enum file_kind kind;
	const char *path; /* for messages */
	int fd;
	int wal_fd, journal_fd;	   /* -1 where there is none */
	const struct dir *scratch; /* for a private copy, which only rolling back a hot journal needs */
	/* What is known and not even read: kernels up to this id, or so many bytes of whole lines of text. 0 for none.
	 */
	int64_t known;
	bool hand_edited; /* text: accept a BOM, CRLF, spaces around a line and a last line without its end */
};

struct reader_visitor {
	/* Gets each well-formed record once, in any order; of a repeated text key, the first. Kernels have not been
	 * through record_check(). The bytes last for the call. Returning -1, with `err` set, ends the reading. */
	int (*record)(void *context, const struct record *record, struct error *err);
	/* Gets a line that names the file, what was dropped, and why; after ten, one more that counts the rest. */
	void (*damage)(void *context, const char *text);
	void *context;
};

/* Damage is no failure: all that is sound is visited. Sets `*last_row`, unless NULL, to the greatest kernel id that
 * was seen, or `known`. A file past the limit on sizes, or with a schema that is not MIOpen's, is all damage. */
int reader_visit(const struct reader_source *source, const struct reader_visitor *visitor, int64_t *last_row,
		 struct error *err);
