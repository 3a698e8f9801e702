/* cli/scope.h: the part of a store that a command works on, as its flags choose it, and what went wrong there. */
#pragma once
#include "cli/cli.h"
#include "cli/show.h"
#include "miopen/context.h"
#include "miopen/reader.h"
#include "miopen/variables.h"
#include "store/layout.h"
#include "store/maintenance.h"
#include "store/spool.h"
#include "util/progress.h"
#include "util/table.h"

#define FLAG_JSON \
	{ \
		"json", NULL, "report in JSON" \
	}
#define FLAG_DRY_RUN \
	{ \
		"dry-run", NULL, "say what would be done, and change nothing" \
	}
#define FLAG_BUILD \
	{ \
		"build", "ID", "only the build of MIOpen whose id starts so" \
	}
#define FLAG_LIBRARY \
	{ \
		"library", "LIB", "only the build of this libMIOpen" \
	}

struct scope {
	const struct invocation *invocation;
	const char *name;	/* NULL for all */
	struct build build;	/* a library's; `id` is empty for all */
	const char *gpu;	/* NULL for all */
	struct context context; /* of this process's variables */
	struct store store;
	struct shelves shelves; /* of that name, and with SCOPE_WHOLE of that build */
	struct dir scratch;
	struct maintenance maintenance; /* leads to `faults` and `progress` */
	struct progress progress;
	struct json json; /* `stream` is NULL without --json */
	struct names faults;
	bool failed;
	int id_digits; /* enough to tell the store's builds apart */
};

#define SCOPE_CLOSED \
	{ \
		.store.root.fd = -1, .scratch.fd = -1 \
	}
#define cleanup_scope cleanup(scope_close)

enum scope_kind {
	/* All names and builds, unless the user names one. */
	SCOPE_WHOLE,
	/* The name and the library that a job would get, also from the site. The caller heeds --build. */
	SCOPE_AS_A_JOB,
};

/* Takes the flags that all commands heed alike, and opens nothing. scope_open() begins with it. */
void scope_init(struct scope *scope, const struct invocation *invocation);

/* Both return 0, or an exit status after saying why. A store that does not exist is empty. */
int scope_open(struct scope *scope, const struct invocation *invocation, enum scope_kind kind);

/* Sets `build` to the one of `shelves` that --build names. */
int scope_choose_build(struct scope *scope, const struct shelves *shelves, const char *prefix);

/* The context of this process's variables. The scope's is at first that of a library with a system find database. */
int scope_read_context(struct context *context, struct circumstances circumstances, struct error *err);

/* The build under which a job in the scope's context keeps that cache file, and its shelf. */
struct build scope_build_of(const struct scope *scope, const char *file);
struct shelf scope_shelf(const struct scope *scope, const char *file);

/* The id of the library that a shelf belongs to. It is the shelf's own, except for kernels with `code`. */
struct library_id {
	char text[BUILD_ID_SIZE];
};
struct library_id scope_library_of(const struct shelves *shelves, const struct shelf *shelf);

/* Says it at once, or keeps it for the JSON. The command will exit with EXIT_FAULT. */
void scope_fault(struct scope *scope, const char *text);

/* Moves to the next entry of a spool in `scratch`, where any damage is a failure. */
enum lookup scope_next_spooled(struct cursor *cursor, struct error *err);

/* Visits a file that MIOpen or a person wrote, with the -wal or -journal beside it. Nothing there changes. */
int scope_visit_file(const struct scope *scope, const char *path, enum file_kind kind,
		     const struct reader_visitor *visitor, struct error *err);

/* The origin of what the command adds now. */
struct origin scope_origin(const struct scope *scope);

/* `passes` is how often the work reads the shelves. */
void scope_start_progress(struct scope *scope, const char *label, unsigned passes);

/* The bytes of a shelf's segments. What cannot be seen counts as nothing. */
uint64_t scope_measure(const struct store *store, const struct shelf *shelf);

/* Keeps the shelves of that library that serve that GPU. Either may be NULL. */
void scope_narrow(struct shelves *shelves, const char *build, const char *gpu);

/* Where `import` could not tell in which of two directories a release looks, its kernels are on two shelves. For the
 * later of them this gives the earlier; else NULL. */
const struct shelf *scope_twin(const struct shelves *shelves, const struct shelf *shelf);

/* The number of shelves, from `first` on, that have its name and library. */
size_t scope_count_build(const struct shelves *shelves, const struct shelf *first);

/* Prints and empties it. */
void scope_print_table(struct scope *scope, struct table *table);

/* Around the report. With --json they write the object's start, with `store`, and its end, with `faults`.
 * The first returns whether that is so, and the second the exit status. */
bool scope_begin_report(struct scope *scope);
int scope_end_report(struct scope *scope);

void scope_close(struct scope *scope);
