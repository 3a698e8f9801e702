/* agent/state.h: all that an agent knows. Only the files of this folder see it. */
#pragma once
#include "node/child.h"
#include "node/report.h"
#include "node/rundir.h"
#include "transfer/identify.h"
#include "transfer/image.h"
#include "transfer/ledger.h"

#define list_for_each(item, first) for (__typeof__(*(first)) *(item) = (first); (item); (item) = (item)->next)

/* One cache file's entries for one build, read from the store once and copied to each task that opens the file. */
struct image {
	struct image *next;
	uint32_t number;
	struct shelf shelf;
	char switches[SWITCHES_SIZE];
	enum {
		IMAGE_FETCHING,
		IMAGE_READY,
		IMAGE_EMPTY,
		IMAGE_FAILED
	} state;
	struct child child;
	uint64_t entries, bytes;
	bool has_long_lines, too_large;
	bool stale;	   /* the step has learned more since, so the next fill needs another */
	uint64_t counted;  /* entries that the report has from it and those before it */
	unsigned copies;   /* in caches now */
	unsigned promised; /* further copies that its claim on space allows for */
};

enum slot_state {
	SLOT_ABSENT,
	SLOT_ARMED,   /* leased: the next opener waits for us */
	SLOT_WANTED,  /* an opener waits */
	SLOT_FILLING, /* likewise, while a child writes the file */
	SLOT_OPEN,    /* not leased: anyone may be using it */
	SLOT_LOST,    /* removed by the user, and kept only until it is collected */
};

enum taint {
	TAINT_NONE,
	TAINT_FOREIGN, /* another program wrote it: MIOpen gets it as it is */
	TAINT_SPOILT,  /* by an unknown build, or by two: it is emptied before its next use */
};

/* One cache file of one cache. */
struct slot {
	struct slot *next;
	struct cache *cache;
	enum file_kind kind;
	enum slot_state state;
	int fd;
	/* Its names are always set. `number` is 0 while no build holds the file. */
	struct ledger ledger;
	enum taint taint;
	bool recorded;	/* the ledger is in work/ */
	bool placed;	/* we made the file */
	bool opened;	/* whoever else made it has come out of open() */
	bool marked;	/* a database that we wrote, and so should bear our mark */
	bool touched;	/* inotify has spoken of it since the last review */
	bool suspected; /* it had changed, with nobody in sight: the next scan decides */
	bool created;	/* a database that has appeared, with no journal so far */
	bool eager;	/* there are no leases: it is to be filled for the key `library` before its task starts */
	bool copied;	/* it came in a way that is not MIOpen's */
	struct stamp collected, collecting;
	uint32_t collecting_number; /* of the ledger that the collector has, or 0 */
	struct image *image;	    /* that it is a copy of */
	struct child fill;
	bool had_content; /* when the fill began */
};

/* A directory that is exported to a task or a worker. */
struct cache {
	struct cache *next;
	char name[CACHE_NAME_SIZE];
	struct dir dir; /* `path` is always set */
	struct slot *slots;
	struct process root; /* the task or worker, if known: its descendants belong here */
	bool anonymous;	     /* a worker's that nobody can ask for again */
	bool busy;	     /* inotify has spoken of it in this turn */
	bool opaque;	     /* one of its processes may not be looked at */
	bool was_opaque;     /* at the scan before, so it may have written since */
	bool reviewing;	     /* scanned, and waiting to learn its users' builds */
	int64_t review_at, restore_at;
	int arm_pause;
	bool remade, scanned_since_wipe;
	bool restoring; /* some of its placeholders are missing */
	bool wiped;
	char version[FILE_VERSION_SIZE]; /* in the names of the files that its present users wrote */
	uint32_t temp_cookie;		 /* of the last rename of one of MIOpen's temporary files */
};

/* A process with libMIOpen that belongs to a cache. */
struct user {
	struct user *next;
	struct cache *cache;
	struct process process;
	int watch_fd;
	int64_t found_at;
	struct mapping mapping;
	enum {
		USER_PENDING,
		USER_KNOWN,
		USER_UNKNOWN
	} state;
	struct child child;
	struct build build;
	struct error why_unknown;
	char switches[SWITCHES_SIZE];
	bool unseen;		/* its memory map may not be read, so only the key `library` can name its build */
	bool caching_off;	/* MIOPEN_DISABLE_CACHE */
	const char *redirected; /* the one of our two variables that it has pointed elsewhere, or NULL */
	bool fresh;		/* found since the last review */
	bool ended;		/* it stays until what it wrote has been reviewed */
};

struct watch {
	int number;
	struct cache *cache;
	char prefix[FILE_PATH_SIZE]; /* "" or "VERDIR/" */
};

struct client {
	int fd;
	int64_t deadline;
	struct cache *cache; /* once it has asked: the answer waits until this is ready */
	size_t size;
	char line[PATH_MAX + 128];
};

struct agent {
	const struct step *step;
	struct rundir run;
	struct dir caches_dir;
	int control_fd, signal_fd, inotify_fd, socket_fd, guard_fd;
	int caches_watch;
	ARRAY(struct watch) watches;
	ARRAY(struct client) clients;

	struct cache *caches;
	struct user *users;
	struct image *images;
	struct names files; /* that get placeholders */
	struct names tmpdirs;
	uint32_t mark, last_number;
	unsigned expected_caches;
	int lease_error, watch_error; /* why there are no leases, or no inotify; or 0 */
	int64_t scan_ms, scanned_at;
	uint64_t forks_at_start;

	/* What the key `library` names. */
	enum {
		LIBRARY_UNREAD,
		LIBRARY_READING,
		LIBRARY_KNOWN,
		LIBRARY_UNKNOWN
	} library_state;
	struct build library;
	struct error library_error;

	struct child listing, library_reader, collector, saver, recovery;
	struct error store_error; /* `code` is 0 if the store answered */
	int64_t patience_ms;	  /* what is left of `deadline` for warming */
	int64_t waiting_since;

	bool has_sysdb;

	bool collect_wanted; /* of the files that are lost or waited for */
	bool checkpoint_wanted, checkpointing, save_wanted;
	bool awaits_checkpoint, outbox_waits;
	int64_t checkpoint_at;
	enum {
		AGENT_SERVING,
		AGENT_FINISHING,
		AGENT_ABANDONED
	} phase;
	bool tasks_started, clean_asked;
	struct report report;
};
