/* miopen/reader_source.h: what is to be read, within which limits, and who gets the records. */
#pragma once
#include "miopen/record.h"
#include "util/fs.h"

/* Past one of these, or a limit of record.h, a file or the rest of it is damage. AMD's largest system files hold some
 * hundreds of megabytes of kernels, and 85 MB of find records. */
#define READER_MAX_DATABASE (UINT64_C(64) << 30)
#define READER_MAX_JOURNAL (UINT64_C(4) << 30)
#define READER_MAX_TEXT (UINT64_C(1) << 30)
enum {
	READER_MAX_RECORDS = 2 << 20
};

/* How a database is read. Text is always read as READER_UNTOUCHED says. */
enum reader_access {
	/* It does not change, takes no lock, and gets no file beside it. If it is in use, the caller must check
	 * afterwards that it did not change meanwhile. */
	READER_UNTOUCHED,
	/* A process's own, on the node, through an ordinary connection. Kernels that we gave it are left out. */
	READER_ORDINARY,
	/* The same while MIOpen may be waiting: locks are held in short turns, each under a watchdog. */
	READER_IN_TURNS,
};

struct reader_source {
	enum file_kind kind;
	const struct dir *dir;	   /* its own path is needed only for an ordinary connection */
	const char *path;	   /* from `dir`; messages show it */
	int fd;			   /* of that file; it stays the caller's */
	const struct dir *scratch; /* where a database with journals is copied, so that it stays untouched */
	enum reader_access access;
	int64_t known;	  /* kernels with ids from 1 to this are not even read */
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
